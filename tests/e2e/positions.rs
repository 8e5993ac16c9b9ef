//! A server whose history is not the checkpoint's halts, and no other does.
