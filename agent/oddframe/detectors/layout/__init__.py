"""Where edges and colours usually lie."""
