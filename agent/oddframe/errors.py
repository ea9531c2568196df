"""Errors whose message is written for the user: the input, the cause and what to do."""


class OddframeError(Exception):
    """The command line prints these without a traceback."""


class ConfigError(OddframeError):
    """A setting, or the file that holds it, is wrong."""


class InputError(OddframeError):
    """A path given as input is missing or holds no images."""


class FilterError(InputError):
    """A filter is badly written, or names a field that is not stored."""


class ImageError(OddframeError):
    """One image or message cannot be read. It becomes a reject; its neighbours go on."""


class FitError(OddframeError):
    """No usable baseline can be made from these images."""


class BaselineError(OddframeError):
    """A baseline is corrupt, newer than this release, or cannot be used as asked."""


class StoreError(OddframeError):
    """The database cannot be opened or used."""


class StreamError(OddframeError):
    """The topic or folder cannot be read or written."""


class DeliveryError(OddframeError):
    """A receiver did not accept a notification."""


class BackboneError(BaselineError):
    """A pretrained network cannot be had, or does not work."""
