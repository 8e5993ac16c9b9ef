"""Prints a topic's committed Avro records from its start, one line of JSON each."""

import argparse
import base64
import json
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import date, time
from decimal import Decimal
from itertools import islice

from confluent_kafka import Consumer, KafkaError, KafkaException, Message
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def messages(consumer: Consumer) -> Iterator[Message]:
    while True:
        message = consumer.poll(1)
        if message is None:
            continue
        error = message.error()
        if error is None:
            yield message
        elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            # The connector may not have created the topic yet.
            print(f"waiting: {error.str()}", file=sys.stderr)
        else:
            raise KafkaException(error)


def as_text(value: object) -> str:
    """Converts a value that JSON has no type for into text."""
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError(f"unexpected {type(value).__name__}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", default="127.0.0.1:9092")
    parser.add_argument("--registry", default="http://127.0.0.1:8081")
    parser.add_argument("--count", type=int, metavar="N", help="exit after N records")
    parser.add_argument("topic", metavar="TOPIC")
    arguments = parser.parse_args()
    if arguments.count is not None and arguments.count < 0:
        parser.error("--count cannot be negative")

    deserialize = AvroDeserializer(SchemaRegistryClient({"url": arguments.registry}))
    key = SerializationContext(arguments.topic, MessageField.KEY)
    value = SerializationContext(arguments.topic, MessageField.VALUE)
    consumer = Consumer(
        {
            "bootstrap.servers": arguments.brokers,
            # Delivery is exactly once only for consumers that skip aborted transactions.
            "isolation.level": "read_committed",
            # To resume where it stopped, a service would keep one group and commit its offsets.
            "group.id": f"rowcast-example-{uuid.uuid4()}",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            # Otherwise a new topic goes unnoticed for five minutes.
            "topic.metadata.refresh.interval.ms": 5000,
        }
    )
    with closing(consumer), suppress(KeyboardInterrupt):
        consumer.subscribe([arguments.topic])
        for message in islice(messages(consumer), arguments.count):
            # A tombstone's value is null, and so is each key of a table with no key.
            record = {
                "key": deserialize(message.key(), key),
                "value": deserialize(message.value(), value),
            }
            print(json.dumps(record, default=as_text), flush=True)


if __name__ == "__main__":
    main()
