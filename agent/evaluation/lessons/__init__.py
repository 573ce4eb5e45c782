"""What reviewers' edits and rejections teach: new cases, and spec sections to amend."""
