//! What MySQL says of itself and of its tables, as the engine gets it.
