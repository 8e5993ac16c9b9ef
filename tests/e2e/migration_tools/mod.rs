//! The tools that people migrate tables with, run while the tables are written to. The connector has
//! its default settings and nobody steps in, and yet each topic must end equal to its table.

mod django;
mod online_schema_change;
