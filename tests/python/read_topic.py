"""Prints a one-partition topic as JSON lines, decoded by Confluent's AvroDeserializer."""

import argparse
import json
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

PATIENCE_SECONDS = 60


def committed_messages(bootstrap_servers: str, topic: str) -> Iterator[Message]:
    consumer = Consumer(
        {
            "bootstrap.servers": bootstrap_servers,
            "group.id": "never-joined",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
        }
    )
    try:
        consumer.assign([TopicPartition(topic, 0, 0)])
        while (message := consumer.poll(PATIENCE_SECONDS)) is not None:
            error = message.error()
            if error is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                return
            else:
                raise KafkaException(error)
        raise TimeoutError(f"reading {topic} has stalled")
    finally:
        consumer.close()


def as_text(value: object) -> str:
    """Spells the values that JSON has no type for."""
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    raise TypeError(f"unexpected {type(value).__name__}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bootstrap_servers")
    parser.add_argument("registry_url")
    parser.add_argument("topic")
    arguments = parser.parse_args()

    deserialize = AvroDeserializer(SchemaRegistryClient({"url": arguments.registry_url}))
    key = SerializationContext(arguments.topic, MessageField.KEY)
    value = SerializationContext(arguments.topic, MessageField.VALUE)
    for message in committed_messages(arguments.bootstrap_servers, arguments.topic):
        record = {
            "key": deserialize(message.key(), key),
            "value": deserialize(message.value(), value),
        }
        print(json.dumps(record, default=as_text))


if __name__ == "__main__":
    main()
