"""What changed between two windows of frames: for an alert's page, and for `oddframe report`."""
