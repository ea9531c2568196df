"""Settings, a module for each group of tables in the TOML file."""

DEFAULT_DB = "sqlite:///oddframe.db"
