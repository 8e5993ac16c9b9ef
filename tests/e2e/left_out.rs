//! No table that the settings ask for is left out in silence, and no view is let in.
