"""From a function and its arguments to the messages of a request."""
