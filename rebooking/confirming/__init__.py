"""The reservation system's last word on a change."""
