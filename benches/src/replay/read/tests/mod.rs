use std::io::{self, BufRead};

use clap::Parser;
use shiftwork_timed_queue::Importance;

use super::rows::{Rows, Syntax};
use super::*;

mod exports;
mod notation;

const LINE_ENDS: [&str; 3] = ["\n", "\r\n", "\r"];

#[derive(Parser)]
struct Flags {
    trace: String,
    #[command(flatten)]
    format: Format,
}

fn read_from(input: impl BufRead, flags: &str) -> anyhow::Result<(Trace, Summary)> {
    let flags =
        Flags::try_parse_from(["replay", "file"].into_iter().chain(flags.split_whitespace()));
    read(input, &flags?.format, 100)
}

fn trace(text: &str, flags: &str) -> Trace {
    read_from(text.as_bytes(), flags).unwrap_or_else(|error| panic!("{text:?}: {error}")).0
}

#[track_caller]
fn assert_refused(input: impl BufRead, flags: &str, expected: &str) {
    let error = read_from(input, flags).unwrap_err().to_string();
    assert!(error.contains(expected), "expected {expected:?} in {error:?}");
}

fn clean() -> Trace {
    Trace::of_millis(&[[0, 5, 50], [1500, 7, 70]])
}

#[test]
fn layout_makes_no_difference() {
    for text in [
        "arrival_ms,cost_ms,deadline_ms\n0,5,50\n1500,7,70\n",
        "arrival_ms,cost_ms,deadline_ms\n0,5,50\n1500,7,70",
        "\u{feff}arrival_ms,cost_ms,deadline_ms\r\n0,5,50\r\n1500,7,70\r\n",
        "ARRIVAL_MS;Cost_Ms;Deadline (ms)\n0;5;50\n1500;7;70\n",
        "arrival_ms\tcost_ms\tdeadline_ms\tsize, in bytes\n0\t5\t50\t1,000\n1500\t7\t70\n",
        "deadline_ms,path,cost_ms,arrival_ms\n50,\"/a,\n;b\",5,0\n70,/c,7,1500\n",
        "\narrival_ms,cost_ms,deadline_ms\n\n0,5,50\n,,\n  \n1500,7,70,,\n\n",
        "arrival_ms,cost_ms,deadline_ms\n1500,7,70\n0,5,50\n",
        " arrival_ms , cost_ms , deadline_ms \n 0 ,\"5\", 50\n1500, 7 ,70 \n",
        "Cost, by request\n\narrival_ms;cost_ms;deadline_ms\n0;5;50\n1500;7;70\n",
        "arrival_ms,cost_ms,deadline_ms,importance\n0,5,50,MEDIUM\n1500,7,70,\n",
    ] {
        assert_eq!(trace(text, ""), clean(), "{text:?}");
        assert_eq!(trace(&text.replace('\n', "\r"), ""), clean(), "{text:?} with CR");
    }
}

#[test]
fn headers_and_flags_give_units_and_names() {
    let renamed = "--arrival-column At --cost-column tokens --deadline-column sla_ms";
    for (text, flags) in [
        ("arrival_s,cost_us,deadline_ns\n10,5000,5e7\n11.5,7000,7e7", ""),
        (
            "arrival_s,cost_ms,deadline_ms\n1714564800.123456,.5e1,5.0e1\n1714564801.623456,7.,70",
            "",
        ),
        ("arrival,cost,deadline\n0,5,50\n1500,7,70", "--unit ms"),
        ("arrival_s,cost,deadline\n0,5,5\n1.5,7,7", "--unit ms --deadline-unit 10ms"),
        ("at_s,Tokens,sla_s,sla_ms\n0,10,1,50\n1.5,14,1,70", &format!("{renamed} --unit 0.5ms")),
    ] {
        assert_eq!(trace(text, flags), clean(), "{text:?}");
    }
}

#[test]
fn timestamps_count_from_the_first() {
    for [first, second] in [
        ["2024-02-29 23:59:59.0000000", "2024-03-01 00:00:00.5000000"],
        ["2024-05-01T12:00:00Z", "2024-05-01T14:00:01.5+02:00"],
    ] {
        let text = format!("arrival,cost_ms,deadline_ms\n{first},5,50\n{second},7,70");
        assert_eq!(trace(&text, ""), clean(), "{text:?}");
    }
}

#[test]
fn jobs_that_arrive_together_keep_their_order_and_importance() {
    let trace = trace("arrival_s,cost_s,importance\n1,3,low\n1,2,High\n0,1,medium", "");
    let importances: Vec<_> = trace.jobs().iter().map(|job| job.importance).collect();
    assert_eq!(importances, [Importance::Medium, Importance::Low, Importance::High]);
}

#[test]
fn classes_are_numbered_in_order_of_first_appearance() {
    let rows = "0,1,/b\n1,1,7\n2,1,/b\n3,1,\n4,1,7";
    for (header, flags) in [("class", ""), ("route", "--class-column route")] {
        let trace = trace(&format!("arrival_s,cost_s,{header}\n{rows}"), flags);
        assert_eq!(Vec::from_iter(trace.jobs().iter().map(|job| job.class)), [0, 1, 0, 2, 1]);
    }
}

#[test]
fn a_supplied_deadline_is_reported() {
    let text = "arrival_ms,cost_ms,deadline_ms\n0,5,50\n1500,7,";
    let (trace, summary) = read_from(text.as_bytes(), "--default-deadline 70ms").unwrap();
    assert_eq!(trace, clean());
    assert_eq!(summary.notes, ["1 job with no deadline got 70.0ms."]);

    let (trace, summary) = read_from(&b"arrival_ms,cost_ms\n0,5\n1,7"[..], "").unwrap();
    assert_eq!(trace, Trace::of_millis(&[[0, 5, 60], [1, 7, 60]]));
    assert!(summary.notes[0].contains("10 times the mean cost"));
}

#[test]
fn a_bad_row_is_named_by_line_and_column() {
    for (row, expected) in [
        ("1,abc,1,low", "line 4, column 2 (cost_ms): \"abc\" is not a number"),
        ("1,NaN,1,low", "line 4, column 2 (cost_ms): \"NaN\" is not a number"),
        ("1,\"1,500\",1,low", "line 4, column 2 (cost_ms): \"1,500\" is ambiguous"),
        ("1,1,-1,low", "line 4, column 3 (deadline_ms): \"-1\" is negative"),
        ("-1,1,1,low", "line 4, column 1 (arrival_ms): \"-1\" is negative"),
        ("1,1e30,1,low", "line 4, column 2 (cost_ms): \"1e30\" is more than 100 years"),
        ("1,,1,low", "line 4, column 2 (cost_ms): the field is empty"),
        ("1,1", "line 4, column 3 (deadline_ms): the row ends before this column"),
        ("1,1,5,1,low", "line 4, column 5: the header has only 4 columns"),
        ("1,1,1,\"ur\ngent\"", "line 4, column 4 (importance): \"ur\\ngent\" is not high"),
        ("31/31/2024,1,1,low", "line 4, column 1 (arrival_ms): \"31/31/2024\" is neither"),
        ("2024-02-01T00:00Z,1,1,low", "with a time zone, but the first arrival is a number"),
    ] {
        for newline in LINE_ENDS {
            let header = "arrival_ms,cost_ms,deadline_ms,importance";
            let text =
                [header, "0,1,1,low", "", row, "9,1,1,low"].join("\n").replace('\n', newline);
            assert_refused(text.as_bytes(), "", expected);
        }
    }
}

#[test]
fn every_error_names_the_line_where_its_row_starts_whatever_the_line_ends() {
    let long = format!("arrival_s,cost_s\n\n\n{}\n", "1".repeat(2 * MAX_ROW_BYTES));
    let many = format!("arrival_s,cost_s\n{}", "0,1\n".repeat(101));
    for (text, expected) in [
        ("arrival_s,cost_s\n0,1\n1,x\n", "line 3, column 2 (cost_s)"),
        ("\u{feff}\nA title\n\nwhen,cost_s\n0,1", "line 4: no column is named `arrival`"),
        ("arrival_s,cost_s,path\n0,1,\"a\n\nb\"\n1,x,c", "line 5, column 2 (cost_s)"),
        ("arrival_s,cost_s\n\n0,1\n\n1,\"x\n2,1\n", "line 5, column 2: a quote is never closed"),
        (&long, "line 4: the row is longer than the limit"),
        (&many, "line 102: the trace has more than the limit"),
    ] {
        for newline in LINE_ENDS {
            assert_refused(text.replace('\n', newline).as_bytes(), "", expected);
        }
    }
}

#[test]
fn mixed_line_ends_count_once_each_even_when_split_between_reads() {
    let input = BufReader::with_capacity(1, &b"a\r\nb\rc\n\rd\r\r\ne\r"[..]);
    let mut rows = Rows::new(input, Syntax::Delimited(b','));
    let lines: Vec<_> = std::iter::from_fn(|| rows.next().unwrap().map(|row| row.line)).collect();
    assert_eq!(lines, [1, 2, 3, 5, 7]);
}

#[test]
fn an_open_quote_does_not_swallow_the_rows_after_it() {
    let text = "arrival_s,cost_s,path\n0,1,\"/a\n1,1,/b\n";
    assert_refused(text.as_bytes(), "", "line 2, column 3: a quote is never closed");
}

#[test]
fn a_bad_header_is_explained() {
    for (text, flags, expected) in [
        ("", "", "the file is empty"),
        ("arrival_s,cost_s\n", "", "no jobs"),
        ("when;cost_s\n0;1", "", "line 1: no column is named `arrival`"),
        ("arrival_s,cost_s\n0,1", "--deadline-column sla", "no column is named `sla`"),
        ("arrival_s,cost_s,cost_ms\n0,1,1", "", "column 2 (cost_s) and column 3 (cost_ms) could"),
        ("arrival_s,cost\n0,1", "", "line 2, column 2 (cost): \"1\" has no unit"),
        ("arrival_s,cost_s\n0,1", "--cost-unit ms", "column 2 (cost_s): the header's unit is not"),
        ("arrival_s,cost\n0,1", "--unit 0ms", "expected ns, us, ms, s, min or h"),
    ] {
        assert_refused(text.as_bytes(), flags, expected);
    }
}

#[test]
fn input_past_a_limit_is_refused_without_reading_it_all() {
    let header = &b"arrival_s,cost_s\n"[..];
    let endless = |byte| BufReader::new(io::repeat(byte));
    assert_refused(header.chain(endless(b'1')), "", "line 2: the row is longer than the limit");
    let rows = "0,1\n".repeat(101);
    assert_refused(
        header.chain(rows.as_bytes()),
        "",
        "line 102: the trace has more than the limit",
    );
    assert_refused(header.chain(&b"0,2e9\n1,2e9"[..]), "", "lasts more than 100 years");
}
