"""The version of sensimnet."""

VERSION = "1.1.0"
