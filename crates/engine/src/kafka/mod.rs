//! What the engine knows of Kafka's topics, and what it creates them with.
