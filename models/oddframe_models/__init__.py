"""Likelihood models of 32×32 colour images."""
