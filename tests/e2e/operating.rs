//! What an operator or a script sees when something is wrong.
