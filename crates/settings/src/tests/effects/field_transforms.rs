//! The effects of the settings of the transforms that change single fields, headers and partitions.

use rowcast_records::transform::{Action, HashFunction, PartitionRouting};

use super::parts::{PLAIN_JSON, action, record};
use super::table::Table;
use crate::Config;

/// `x` follows a transform that unwraps the row.
const UNWRAPPED: &str = "debezium.version=3.2 transforms=u,x transforms.u.type=ExtractNewRecordState transforms.u.add.headers=op";
const TIME: &str = "transforms=u,c,x transforms.c.type=Cast$Value transforms.c.spec=id:int64 \
    transforms.x.type=TimestampConverter$Value transforms.x.field=id transforms.x.target.type=string transforms.x.format=s.S";

#[rustfmt::skip]
pub const TABLES: &[Table<Config>] = &[
    Table { context: &[PLAIN_JSON, UNWRAPPED, "transforms.x.type=InsertField$Key transforms.x.static.field=s transforms.x.static.value=v"], rows: &[
        ("transforms.x.topic.field=t!", |c| record(c).key == r#"{"id":1,"t":"p.d.t","s":"v"}"#),
        ("transforms.x.partition.field=p", |c| record(c).key == r#"{"id":1,"p":null,"s":"v"}"#),
        ("transforms.x.timestamp.field=at", |c| record(c).key == r#"{"id":1,"at":null,"s":"v"}"#),
        ("transforms.x.static.field=z?", |c| record(c).key == r#"{"id":1,"z":"v"}"#),
        ("transforms.x.static.value=w", |c| record(c).key == r#"{"id":1,"s":"w"}"#),
    ] },
    Table { context: &[PLAIN_JSON, UNWRAPPED, "transforms.x.type=Cast$Value"], rows: &[
        ("transforms.x.spec=id:string,a:BOOLEAN", |c| record(c).value == r#"{"id":"1","a":false,"b":"text"}"#),
    ] },
    Table { context: &[PLAIN_JSON, UNWRAPPED, TIME], rows: &[
        ("transforms.x.field=absent", |c| record(c).value.starts_with(r#"{"id":1,"#)),
        ("transforms.x.target.type=Date", |c| record(c).value.starts_with(r#"{"id":0,"#)),
        ("transforms.x.format=yyyy", |c| record(c).value.starts_with(r#"{"id":"1970","#)),
        ("transforms.x.unix.precision=seconds", |c| record(c).value.starts_with(r#"{"id":"1.0","#)),
    ] },
    Table { context: &[PLAIN_JSON, "transforms=x transforms.x.type=TimestampRouter"], rows: &[
        ("transforms.x.topic.format=at.${timestamp}", |c| record(c).topic == "at.19700101"),
        ("transforms.x.timestamp.format=yyyy", |c| record(c).topic == "p.d.t-1970"),
    ] },
    Table { context: &[PLAIN_JSON, "transforms=x transforms.x.type=Flatten$Value"], rows: &[
        ("transforms.x.delimiter=_", |c| record(c).value.contains(r#""before_b":null,"after_id":1,"#)),
    ] },
    Table { context: &[PLAIN_JSON, UNWRAPPED, "transforms.x.type=MaskField$Value transforms.x.fields=b"], rows: &[
        ("transforms.x.fields=id,a", |c| record(c).value == r#"{"id":0,"a":"","b":"text"}"#),
        ("transforms.x.replacement=no", |c| record(c).value == r#"{"id":1,"a":"order","b":"no"}"#),
    ] },
    Table { context: &[PLAIN_JSON, UNWRAPPED, "transforms.x.type=InsertHeader transforms.x.header=h transforms.x.value.literal=v"], rows: &[
        ("transforms.x.header=g", |c| has_header(c, "g=v")),
        ("transforms.x.value.literal=007", |c| has_header(c, "h=7")),
    ] },
    Table { context: &[PLAIN_JSON, UNWRAPPED, "transforms.x.type=HeaderFrom$Value transforms.x.fields=a transforms.x.headers=h transforms.x.operation=copy"], rows: &[
        ("transforms.x.fields=b", |c| has_header(c, "h=text")),
        ("transforms.x.headers=g", |c| has_header(c, "g=order")),
        ("transforms.x.operation=move", |c| record(c).value == r#"{"id":1,"b":"text"}"#),
    ] },
    Table { context: &[PLAIN_JSON, UNWRAPPED, "transforms.x.type=DropHeaders transforms.x.headers=other"], rows: &[
        ("transforms.x.headers=__op", |c| !has_header(c, "__op=r")),
    ] },
    Table { context: &[PLAIN_JSON, "transforms=x transforms.x.type=ExtractChangedRecordState"], rows: &[
        ("transforms.x.header.changed.name=c", |c| has_header(c, "c=[]")),
        ("transforms.x.header.unchanged.name=u", |c| has_header(c, "u=[]")),
    ] },
    Table { context: &["transforms=x transforms.x.type=PartitionRouting transforms.x.partition.payload.fields=op transforms.x.partition.topic.num=2"], rows: &[
        ("transforms.x.partition.payload.fields=change.a", |c| routing(c).fields == ["change.a"]),
        ("transforms.x.partition.topic.num=3", |c| routing(c).partitions == 3),
        ("transforms.x.partition.hash.function=murmur", |c| routing(c).function == HashFunction::Murmur),
    ] },
];

fn has_header(config: &Config, header: &str) -> bool {
    record(config).headers.iter().any(|it| it == header)
}

fn routing(config: &Config) -> &PartitionRouting {
    let Action::Partition(routing) = action(config) else { panic!("another transform") };
    routing
}
