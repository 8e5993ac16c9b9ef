//! rowcast holds up neither the application nor its own stream.
