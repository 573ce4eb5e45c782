"""The PostgreSQL role that agent workers connect as, which can do only what a turn needs."""
