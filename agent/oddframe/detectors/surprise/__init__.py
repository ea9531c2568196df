"""The witnesses that judge a frame, and the one calibrated score that is made of them."""
