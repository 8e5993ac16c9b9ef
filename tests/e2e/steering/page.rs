//! The status page, in a real browser.

use std::io::{Read, Write};
use std::process::Command;
use std::thread;
use std::time::Duration;

use rowcast_tests::browser::{Browser, ENTER, ESCAPE};
use rowcast_tests::connector::Connector;
use rowcast_tests::names::unique_name;
use rowcast_tests::relay::Listener;
use rowcast_tests::run::Running;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::{Servers, Tuning};
use rowcast_tests::worker::Worker;
use rowcast_tests::{http, secret, wait};
use serde_json::{Value, json};

use super::{Api, served};
use crate::monitoring::listening;
use crate::scenario::{KEYED, Scenario};

const MARKUP: &str = "<img src=x onerror=alert(1)>/?#%";
const PHONE: (u32, u32) = (375, 740);

fn listed_tables(browser: &Browser) -> Vec<String> {
    let names = browser
        .eval("[...document.querySelectorAll('[data-do=toggle]')].map((it) => it.textContent)");
    serde_json::from_value(names).unwrap()
}

#[track_caller]
fn assert_fits_a_phone(browser: &Browser) {
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), PHONE.0);
}

#[test]
fn an_operator_finds_the_table_in_trouble_and_repairs_it_by_keyboard() {
    let mut s = Scenario::new().with_snapshot().with(&[("resync.automatic", "false")]);
    (0..60).for_each(|n| s.sql(&format!("CREATE TABLE empty{n:02} (id INT PRIMARY KEY)")));
    let (mut s, url, running) =
        served(s.with_table("t", KEYED, 3).with_table(&format!("`{MARKUP}`"), KEYED, 2));
    let (browser, odd) = (Browser::start(), s.qualified(MARKUP));
    Api::new(&s, &url).until("t", |it| it["changes"]["read"] == 3);
    Api::new(&s, &url).until(MARKUP, |it| it["changes"]["read"] == 2);
    s.sql("TRUNCATE t");
    browser.open(&format!("{url}/ui"));
    browser.until_it_shows("TRUNCATE, and it needs you");
    browser.until_it_shows("1 to 50 of 62");
    assert_eq!(listed_tables(&browser)[..2], [s.qualified("t"), odd.clone()]);
    browser.click("Next");
    browser.until_it_shows("51 to 62 of 62");
    browser.click("Rows published");
    wait::until("the order", || listed_tables(&browser)[..2] == [s.qualified("t"), odd.clone()]);

    // The page is drawn again every two seconds, and that must not take the focus away.
    browser.tab_to("search");
    browser.press("FLAGGED");
    wait::until("the search", || listed_tables(&browser) == [s.qualified("t")]);
    browser.tab_to(&s.qualified("t"));
    browser.press(ENTER);
    browser.tab_to("Resync");
    browser.press(ENTER);
    browser.until_it_shows("rows that the table lacks are deleted");
    browser.press(ESCAPE);
    browser.press(ENTER);
    browser.until_it_shows("rows that the table lacks are deleted");
    assert_eq!(s.count("t", "d"), 0);
    browser.tab_to("dialog-confirm");
    browser.press(ENTER);
    browser.until_it_shows("No table matches");
    wait::until("the repair", || s.count("t", "d") == 3);

    browser.eval("location.reload()");
    browser.click(&odd);
    browser.click("Verify");
    browser.until_it_shows("Neither is changed");
    browser.click("Verify");
    browser.until_it_shows("2 rows, 0 missing");
    assert_eq!(browser.eval("document.querySelectorAll('main img, dialog img').length"), 0);
    let foreign = "performance.getEntriesByType('resource').filter((it) => !it.name.startsWith(location.origin))";
    assert_eq!((browser.eval(foreign), browser.errors()), (json!([]), vec![]));

    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.emulate(PHONE, "dark");
    assert_ne!(background(), light);
    assert_fits_a_phone(&browser);
    browser.save_screenshot("phone");
    browser.click("Switch theme");
    assert_eq!(background(), light);

    for (action, warning, state) in
        [("Pause", "publishes nothing more", "paused"), ("Resume", "goes on from", "running")]
    {
        browser.click(action);
        browser.until_it_shows(warning);
        browser.click(action);
        browser.until_it_shows(state);
    }
    running.stop_with("TERM").succeeds();
    browser.until_it_shows("cannot be reached");
    browser.save_screenshot("outage");
    assert_eq!(browser.eval("document.querySelector('[data-do=pause]').disabled"), true);
    let running = s.connector.stream();
    wait::until("the end of the outage", || !browser.text().contains("cannot be reached"));
    running.stop_with("TERM").succeeds();
}

#[test]
fn a_workers_page_asks_for_its_token_and_shows_a_halt_with_its_fix() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, day DATE)");
    let mut worker =
        Worker::start(&s.connector, &unique_name("g"), &format!("rest.auth.token={PASSWORD}"));
    worker.authorization = Some(format!("Bearer {PASSWORD}"));
    worker.create(&s.connector);
    s.sql(&format!("SET sql_mode = ''; INSERT INTO t VALUES (1, '{}')", secret::INVALID_DATE));
    let browser = Browser::start();
    browser.open(&format!("{}/ui/", worker.url));
    browser.until_it_shows("needs a token");
    browser.tab_to("token");
    browser.press(&format!("x{ENTER}"));
    browser.until_it_shows("does not accept that token");
    assert!(!browser.text().contains(&s.connector.name));
    browser.press(&format!("\u{e003}{PASSWORD}{ENTER}"));
    browser.until_it_shows(&format!("invalid_date in {}", s.qualified("t")));
    browser.until_it_shows(&format!("{}\t{}", worker.id(), s.connector.name));
    browser.save_screenshot("workers");

    browser.click(&s.connector.name);
    browser.until_it_shows("the connector halted at this table");
    browser.click("Copy");
    browser.until_it_shows("Copied.");
    browser.save_screenshot("halt");
    browser.tab_to("search");
    assert_eq!(
        browser.eval("document.querySelector('.fix code').textContent"),
        "invalid.date.handling.mode=null"
    );
    browser.emulate(PHONE, "light");
    assert_fits_a_phone(&browser);
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn another_site_cannot_press_the_buttons_of_a_browser_that_is_signed_in() {
    let s = Scenario::new().with_table("t", KEYED, 1);
    let (s, url, running) =
        served(s.with(&[("rest.auth.user", "ops"), ("rest.auth.password", "pw")]));
    let signed_in = url.replace("//", "//ops:pw@");
    assert_eq!(http::send_with("GET", &format!("{url}/ui/"), &[], None).unwrap().0, 401);
    let browser = Browser::start();
    browser.open(&format!("{signed_in}/ui/"));
    browser.until_it_shows(&s.qualified("t"));

    let action =
        format!("{url}/connectors/{}/tables/{}/snapshot", s.connector.name, s.qualified("t"));
    let page = format!(
        r#"<form method="post" action="{action}" enctype="text/plain"><button>Send</button></form><iframe src="{url}/ui/"></iframe>"#
    );
    let site = Listener::start(("127.0.0.1", 0), move |mut client| {
        let _ = client.read(&mut [0; 4096]);
        let _ = write!(
            client,
            "HTTP/1.1 200 OK\r\ncontent-type: text/html\r\nconnection: close\r\n\r\n{page}"
        );
    });
    browser.open(&format!("http://127.0.0.1:{}/", site.address.port()));
    assert!(browser.errors().concat().contains("frame-ancestors"));
    for options in ["mode: 'no-cors'", "headers: {'content-type': 'application/json'}"] {
        browser.eval(&format!("fetch('{action}', {{method: 'POST', credentials: 'include', {options}}}).catch(() => 0)"));
    }
    browser.click("Send");
    browser.until_it_shows("another site may change nothing");
    assert_eq!(
        s.connector.topics().high_watermark(&format!("_rowcast.{}.signals", s.connector.name), 0),
        0
    );

    Api::new(&s, &signed_in).cli("snapshot", &["$db.t", "--wait"]).succeeds();
    running.stop_with("TERM").succeeds();
}

#[test]
#[ignore = "slow: it creates 10,000 tables"]
fn the_page_loads_no_more_with_ten_thousand_tables() {
    let mut s = Scenario::on_own_server(&[]);
    (0..10_000).for_each(|n| s.sql(&format!("CREATE TABLE t{n:04} (id INT PRIMARY KEY)")));
    let (s, url) = listening(s);
    let (running, browser) = (s.connector.stream(), Browser::start());
    browser.open(&format!("{url}/ui/"));
    browser.until_it_shows("1 to 50 of 10,000");
    browser.tab_to("search");
    browser.press("t9999");
    wait::until("the search", || listed_tables(&browser) == [s.qualified("t9999")]);
    let largest = browser.eval(
        "Math.max(...performance.getEntriesByType('resource').map((it) => it.encodedBodySize))",
    );
    assert!(largest.as_u64() < Some(50_000), "{largest}");
    println!("{}", browser.eval("performance.getEntriesByType('resource').filter((it) => it.name.includes('/tables')).map((it) => Math.round(it.duration))"));
    let printed = Running::spawn(
        Command::new(&s.connector.binary).args(["status", &url, "--tables", "--json"]),
    );
    let tables: Value = printed.finish().succeeds().json()["connectors"][0]["tables"].take();
    assert_eq!(tables.as_array().map(Vec::len), Some(10_000));
    running.stop_with("TERM").succeeds();
}

/// With `SCREENSHOTS` set, this takes the README's picture.
#[test]
#[ignore = "slow: it waits for the charts to fill"]
fn the_charts_follow_the_writes() {
    let mut s = Scenario::in_database(&Servers::start(Tuning::QuickStart).unwrap(), "shop".into());
    s.connector = Connector::new(&s.connector.servers, "shop", "shop").with_snapshot();
    s = s.with(&[("halt.scope", "table"), ("snapshot.max.rows.per.second", "900")]);
    for (table, rows) in
        [("customers", 1_200), ("orders", 4_800), ("products", 310), ("shipments", 200_000)]
    {
        s = s.with_table(table, KEYED, rows);
    }
    s.sql("SET sql_mode = ''; CREATE TABLE coupons (id INT PRIMARY KEY, expires DATE)");
    let (mut s, url, running) = served(s);
    s.sql("INSERT INTO coupons VALUES (1, 0)");
    Api::new(&s, &url).until("orders", |it| it["phase"] == "streaming");
    let browser = Browser::start();
    browser.emulate((1280, 970), "light");
    browser.open(&format!("{url}/ui/"));
    for step in 0..160 {
        let rows = (f64::from(step) / 14.0).sin().mul_add(120.0, 160.0) as u32;
        s.sql(&format!("UPDATE orders SET version = version + 1 LIMIT {rows}; UPDATE customers SET version = version + 1 LIMIT 3"));
        thread::sleep(Duration::from_millis(250));
    }
    browser.click("shop.coupons");
    browser.until_it_shows("invalid.date.handling.mode=null");
    browser.eval("document.activeElement.blur()");
    browser.save_screenshot("status-page");
    let points = browser.eval(
        "document.querySelector('[data-key=rate] .line').getAttribute('d').split(' ').length",
    );
    assert!(points.as_u64() > Some(10), "{points}");
    running.stop_with("TERM").succeeds();
}
