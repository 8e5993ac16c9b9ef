//! Topics that change, expire or get another writer.
