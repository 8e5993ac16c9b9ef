//! Masked and excluded values stay hidden, whatever their table or column is called.
