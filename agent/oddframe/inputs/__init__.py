"""Streams of messages, and the frames inside them."""
