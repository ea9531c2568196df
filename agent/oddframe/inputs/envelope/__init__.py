"""Opens messages: finds their images, and the source, time and id that go with each."""

from oddframe.inputs.envelope.opening import Envelope

__all__ = ["Envelope"]
