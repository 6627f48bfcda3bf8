//! The ways that people write the same table and the same times.

use super::*;

/// Checks that the costs, in a file with semicolons, are these milliseconds.
#[track_caller]
fn assert_costs(cells: &[&str], flags: &str, expected: &[u128]) {
    let trace = trace(&column_of_costs(cells), flags);
    let costs = Vec::from_iter(trace.jobs().iter().map(|job| job.cost.as_millis()));
    assert_eq!(costs, expected, "{cells:?}");
}

fn column_of_costs(cells: &[&str]) -> String {
    format!("arrival_s;cost\n0;{}", cells.join("\n0;"))
}

fn two_arrivals([first, second]: [&str; 2]) -> String {
    format!("arrival|cost_ms|deadline_ms\n{first}|5|50\n{second}|7|70")
}

#[test]
fn comments_pipes_spaces_and_json_give_the_same_jobs() {
    let preamble = "# it says, \"hello\n".repeat(30);
    for text in [
        &format!("{preamble}arrival_ms,cost_ms,deadline_ms\n0,5,50\n#9,9,9\n# x\n1500,7,70"),
        "# arrival_ms,cost_ms,deadline_ms\n0,5,50\n1500,7,70",
        "# Has arrival, cost, deadline, class\narrival_ms,cost_ms,deadline_ms\n0,5,50\n1500,7,70",
        "arrival_ms,cost_ms,deadline_ms\n0,5,50\n\u{feff}arrival_ms,cost_ms,deadline_ms\n1500,7,70",
        "|arrival_ms|cost_ms|deadline_ms|\n|---|--:|---|\n| 0 | 5 | 50 |\n| 1500 | 7 | 70 |",
        "arrival  cost  deadline\n------- ---- ----\n   0s   5 ms  50ms\n  1.5s  7 ms  70ms",
        "; the arrival and cost of jobs\n# arrival_ms cost_ms deadline_ms\n0 5 50\n1500 7 70",
        "arrival cost_ms deadline_ms\n2024-05-01 12:00:00 5 50\n2024-05-01 12:00:01,5 7 70",
        "arrival=0s msg=\"a, b\" cost=5ms deadline=50ms\ncost=7ms deadline=70ms arrival=1.5s",
        r#"{"arrival_s": 1714564800.123456789, "cost_ms": "5", "deadline_ms": 50, "x": [1, {}]}
           {"deadline_ms": 7e1, "cost_ms": 7, "arrival_s": 1714564801.623456789, "class": null}"#,
    ] {
        for newline in LINE_ENDS {
            assert_eq!(trace(&text.replace('\n', newline), ""), clean(), "{text:?}");
        }
    }
}

#[test]
fn text_may_be_utf_16_with_its_mark() {
    let text = "\u{feff}arrival_ms\tcost_µs\tdeadline_ms\r\n0\t5000\t50\r\n1500\t7000\t70\r\n";
    let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read_from(&bytes[..], "").unwrap().0, clean());
    assert_refused(&b"arrival_s,cost_\xb5s\n0,1"[..], "", "no column is named `cost`");
}

#[test]
fn columns_go_by_number_with_or_without_a_header() {
    for text in [
        "a,0,5,50\nb,1500,7,70",
        "a;0,0;5,0;50\nb;1500,0;7,0;70",
        "id,when,took,sla\na,0,5,50\nb,1500,7,70",
        "; id, when, took, sla\n  1     0  5  50\n  2  1500  7  70",
        "My run\n2 0 5 50\n3 1500 7 70",
    ] {
        let flags = "--arrival-column 2 --cost-column 3 --deadline-column 4 --unit ms";
        assert_eq!(trace(text, flags), clean(), "{text:?}");
    }
}

#[test]
fn a_name_goes_before_a_number_and_an_exact_name_before_a_loose_one() {
    for (text, flags) in [
        (",0,1,2\n0,0,5,50\n1,1500,7,70", "--arrival-column 0 --cost-column 1 --deadline-column 2"),
        ("arrival,cost,cost_s,deadline\n0,5,1,50\n1500,7,1,70", "--cost-column cost"),
    ] {
        assert_eq!(trace(text, &format!("{flags} --unit ms")), clean(), "{text:?}");
    }
}

#[test]
fn a_delimiter_can_be_given() {
    assert_eq!(
        trace("arrival_ms^cost_ms^deadline_ms\n0^5^50\n1500^7^70", "--delimiter ^"),
        clean()
    );
}

#[test]
fn a_row_of_csv_that_only_starts_like_a_comment_is_a_job() {
    let text = "id,arrival_ms,cost_ms,deadline_ms\n#1,0,5e0,50\n# 2,1,1,1\n#3,1500,7,70";
    let (trace, summary) = read_from(text.as_bytes(), "").unwrap();
    assert_eq!(trace, clean());
    assert!(summary.warnings[0].starts_with("Line 2 starts like a comment"));
    assert_eq!(self::trace(";arrival_ms;cost_ms;deadline_ms\n;0;5;50\n;1500;7;70", ""), clean());
}

#[test]
fn a_key_counts_however_late_it_first_appears() {
    let long = format!("{{\"arrival_s\":0,\"cost_s\":1,\"x\":\"{}\"}}\n", "x".repeat(600_000));
    let text = long.repeat(2) + r#"{"arrival_s":1,"cost_s":1,"deadline_ms":7}"#;
    assert_eq!(trace(&text, "").jobs()[2].allowance.as_millis(), 7);
}

#[test]
fn a_cell_may_have_its_own_unit_or_be_a_clock() {
    assert_costs(&["1.5s", "20 ms", "3000µs", "0", "2 min"], "", &[1500, 20, 3, 0, 120_000]);
    assert_costs(&["1m30.5s", "1h0m0s", "PT2S", "7"], "--unit ms", &[90_500, 3_600_000, 2000, 7]);
    let days = ["1-02:03:04", "26:03:04", "1.02:03:04", "1 day, 2:03:04", "1 days 02:03:04"];
    assert_costs(&days, "", &[93_784_000; 5]);
    assert_costs(&["01:02", "00:01.250"], "", &[62_000, 1250]);
    assert_costs(&["01:02"], "--cost-unit s", &[62_000]);
    assert_costs(&["01:02"], "--cost-unit min", &[3_720_000]);
}

#[test]
fn one_cell_settles_the_decimal_mark_of_its_column() {
    assert_costs(&["1,500", "0,25"], "--unit s", &[1500, 250]);
    assert_costs(&["1,500", "2.5"], "--unit s", &[1_500_000, 2500]);
    assert_costs(&["1.500", "1.000,5 s", "1 000"], "--unit s", &[1_500_000, 1_000_500, 1_000_000]);
    assert_costs(&["1.500"], "--unit s", &[1500]);
    assert_costs(&["1,500"], "--unit s --decimal comma", &[1500]);
    assert_costs(&["1,500"], "--unit s --decimal point", &[1_500_000]);
}

#[test]
fn a_length_of_time_that_is_in_doubt_is_refused_with_the_way_out() {
    for (cells, expected) in [
        (&["7s", "1,500s"][..], "line 3, column 2 (cost): \"1,500s\" is ambiguous"),
        (&["1,500s"], "(--decimal comma)"),
        (&["1,5s", "2.5s"], "line 3, column 2 (cost): \"2.5s\" can only be read with a decimal p"),
        (&["1,5"], "\"1,5\" has no unit; pass --cost-unit"),
        (&["01:02"], "minutes and seconds (--cost-unit s)"),
        (&["-2m3s"], "is negative"),
        (&["2 months"], "no fixed length"),
        (&["2024-05-01 12:00:00"], "is a timestamp, where a length of time is needed"),
    ] {
        assert_refused(column_of_costs(cells).as_bytes(), "", expected);
    }
    assert_refused(&b"arrival_ms;cost_ms\n1.500;2,5"[..], "", "\"1.500\" is ambiguous");
}

#[test]
fn dates_that_can_be_read_only_one_way_need_no_flag() {
    for arrivals in [
        ["2024/02/29 23:59:59", "2024/03/01 00:00:00.500"],
        ["29.02.2024 23:59:59", "01.03.2024 00:00:00,5"],
        ["2/29/24 11:59:59 PM", "3/1/24 12:00:00.5 AM"],
        ["[01/May/2024:12:00:00 +0000]", "[01/May/2024:06:30:01.5 -0530]"],
        ["Wed, 01 May 2024 12:00:00 GMT", "2024-05-01T12:00:01.5Z"],
        ["March 1, 2024 9:00:00", "Fri Mar  1 09:00:01.5 2024"],
        ["2024-05-01 12:00:00 +0000 UTC m=+0.01", "2024-05-01 14:00:01.5 +0200 CEST m=+1.51"],
        ["03/03/2024 12:00", "03/03/2024 12:00:01.5"],
        ["[GIN] 2024/05/01 - 12:00:00", "[GIN] 2024/05/01 - 12:00:01.5"],
        ["12:00:00", "12:00:01.5"],
    ] {
        assert_eq!(trace(&two_arrivals(arrivals), ""), clean(), "{arrivals:?}");
    }
}

#[test]
fn an_ambiguous_date_stops_until_a_flag_settles_it() {
    let text = two_arrivals(["01/02/2024 23:59:59", "02/02/2024 00:00:00.5"]);
    let expected = "line 2, column 1 (arrival): \"01/02/2024 23:59:59\" is ambiguous: it can be read \
        with the day first (--date-order dmy) or with the month first (--date-order mdy)";
    assert_refused(text.as_bytes(), "", expected);
    assert_eq!(trace(&text, "--date-order dmy"), clean());
    assert_eq!(trace(&text, "--date-order mdy").span().as_secs() / 86_400, 30);
    for (arrivals, expected) in [
        (["13/01/2024", "01/13/2024"], "\"13/01/2024\" on line 2 cannot"),
        (
            ["2024/10/27 02:59:00 CEST", "2024/10/27 02:00:00 CET"],
            "first arrival is a timestamp in",
        ),
    ] {
        assert_refused(two_arrivals(arrivals).as_bytes(), "", expected);
    }
}

#[test]
fn a_file_of_another_kind_is_called_what_it_is() {
    for (text, expected) in [
        ("[\n  {\"arrival_s\": 0}\n]", "one JSON document"),
        ("<?xml version=\"1.0\"?>\n<testResults/>", "is XML"),
        ("PK\x03\x04\0\0", "not text"),
        ("{\"arrival_s\":0,\"cost_s\":1}\n{\"arrival_s\":1,", "line 2: the line is not one JSON"),
        ("0,5\n1,7", "There is no header"),
        ("arrival_s queue cost_s\n0 a 1\n1   2", "line 3: the row has 2 fields and the header 3"),
    ] {
        assert_refused(text.as_bytes(), "", expected);
    }
}
