//! Files that hold more than jobs, as other tools write them.

use super::*;

/// Each job's arrival and cost in milliseconds, and what became of the rows.
#[track_caller]
fn assert_reads(text: &str, flags: &str, jobs: &[[u128; 2]], rows: &str) {
    let (trace, summary) = read_from(text.as_bytes(), flags).unwrap();
    let times = trace.jobs().iter().map(|job| [job.arrival, job.cost].map(|time| time.as_millis()));
    assert_eq!(Vec::from_iter(times), jobs);
    assert_eq!(summary.rows.unwrap().to_string(), rows);
}

/// The flags that the refusal of `text` ends with.
#[track_caller]
fn advised(text: &str, flags: &str) -> String {
    let error = read_from(text.as_bytes(), flags).unwrap_err().to_string();
    let (_, advice) = error.rsplit_once("try --").or(error.rsplit_once("with --")).expect(&error);
    format!("{flags} --{}", advice.replace('\'', ""))
}

fn warnings(rows: impl Iterator<Item = String>, flags: &str) -> String {
    warnings_of(&format!("arrival,cost_ms\n{}", Vec::from_iter(rows).join("\n")), flags)
}

fn warnings_of(text: &str, flags: &str) -> String {
    read_from(text.as_bytes(), flags).unwrap().1.warnings.concat()
}

#[test]
fn a_row_must_pass_for_every_column_with_any_of_its_values() {
    let text =
        "arrival_ms,cost_ms,verb,status\n0,1,GET,200\n1,2,PUT,200\n2,3,GET,500\n3,x,HEAD,200";
    let flags = "--where verb=GET --where 3=PUT --where status!=500";
    assert_reads(text, flags, &[[0, 1], [1, 2]], "4 rows read, 2 skipped (2 by --where)");
    for (flags, expected) in [
        ("--where verb=get", "column 3 (verb) holds \"GET\", \"PUT\", \"HEAD\""),
        ("--where method=GET", "no column is named `method`; choose one with --where"),
        ("--where verb", "expected COLUMN=VALUE"),
    ] {
        assert_refused(text.as_bytes(), flags, expected);
    }
}

#[test]
fn jmeters_transactions_and_sub_samples_are_not_counted_beside_its_samples() {
    let text = "timeStamp,elapsed,label,responseMessage,threadName,URL
1700000000000,30,Home,OK,T 1-1,http://a/
1700000000000,10,Home-0,OK,T 1-1,http://a/
1700000000010,20,Home-1,OK,T 1-1,http://a/x.css
1700000000005,9,Step,OK,T 1-2,http://a/s
1700000000006,4,http://a/y.js,OK,T 1-2,http://a/y.js
1700000000020,8,Step-1,OK,T 1-2,http://a/s1
1700000000000,31,Visit,\"Number of samples in transaction : 1, number of failing samples : 0\",T 1-1,null";
    let flags = advised(text, "");
    let rows = "7 rows read, 4 skipped (1 JMeter transaction, 3 JMeter sub-samples)";
    assert_reads(text, &flags, &[[0, 30], [5, 9], [20, 8]], rows);
    let rows = "7 rows read, 6 skipped (6 by --where)";
    assert_reads(text, &format!("{flags} --where label=Visit"), &[[0, 31]], rows);
    assert_eq!(trace(text, &format!("{flags} --keep-nested")).jobs().len(), 7);
}

#[test]
fn nested_rows_are_found_or_warned_of_without_the_usual_header() {
    let jmeter = "1700000000000,30,Home,200,OK,T 1-1,text,true\n1700000000000,9,Home-0,200,OK,T 1-1,text,true";
    let rows = "2 rows read, 1 skipped (1 JMeter sub-sample)";
    assert_reads(jmeter, "--arrival-column 1 --cost-column 2 --unit ms", &[[0, 30]], rows);
    let (sacct, rows) =
        ("7|0|00:00:02\n7.0|1|00:00:01", "2 rows read, 1 skipped (1 Slurm job step)");
    assert_reads(sacct, "--arrival-column 2 --cost-column 3 --unit s", &[[0, 2000]], rows);
    let no_ids = "Submit|Elapsed\n2024-05-01T12:00:00|00:00:02";
    assert!(warnings_of(no_ids, &advised(no_ids, "")).contains("sacct -X"));
}

#[test]
fn a_guess_that_could_change_the_counts_gets_a_warning() {
    let text = "arrival_s;cost_ms;verb\n0;1.250;GET\n1;90;get";
    assert!(warnings_of(text, "").contains("pass --decimal comma"));
    assert_eq!(warnings_of(text, "--decimal point"), "");
    assert!(warnings_of(text, "--where verb=GET").contains("Line 3 was skipped for \"get\""));
    let flags = "--arrival-column 1 --cost-column 3 --unit s";
    assert!(warnings_of("0 a 1\n1 a 1\n2 a 7 1", flags).contains("Line 3 has another number"));
}

#[test]
fn k6s_metrics_are_never_mixed() {
    let csv = "metric_name,timestamp,metric_value,check,url
http_reqs,1700000001,1.000000,,/a
http_req_duration,1700000001,40.000000,,/a
vus,1700000001,5.000000,,
http_req_duration,1700000002,60.000000,,/b";
    let jobs = [[0, 40], [980, 60]];
    assert_reads(csv, &advised(csv, ""), &jobs, "4 rows read, 2 skipped (2 by --where)");
    let flags = "--arrival-column timestamp --cost-column metric_value --unit ms";
    assert_refused(csv.as_bytes(), flags, "as with --where metric_name=http_req_duration");

    let json = r#"{"type":"Metric","data":{"type":"trend"},"metric":"http_req_duration"}
{"metric":"http_req_duration","type":"Point","data":{"time":"2024-05-01T12:00:01Z","value":40}}
{"metric":"vus","type":"Point","data":{"time":"2024-05-01T12:00:01Z","value":5,"tags":null}}
{"metric":"http_req_duration","type":"Point","data":{"time":"2024-05-01T12:00:02Z","value":60}}"#;
    let rows = "4 rows read, 2 skipped (1 by --where, 1 with neither arrival nor cost)";
    assert_reads(json, &advised(json, ""), &jobs, rows);
    let flags = "--arrival-column time --cost-column value --unit ms";
    assert_refused(json.as_bytes(), flags, "several metrics");
}

#[test]
fn slurms_steps_are_not_counted_beside_their_jobs() {
    let text = "JobID|Submit|Start|Elapsed|TotalCPU|
7_1|2024-05-01T12:00:00|2024-05-01T12:00:01|1-00:00:00|01:02.500|
7_1.batch|2024-05-01T12:00:01|2024-05-01T12:00:01|1-00:00:00|01:02.500|
7_1.0|2024-05-01T12:00:02|2024-05-01T12:00:02|00:00:09|00:00:00|
8|2024-05-01T12:00:03|Unknown|00:00:00|00:00:00|";
    let rows = "4 rows read, 2 skipped (2 Slurm job steps)";
    assert_reads(text, &advised(text, ""), &[[0, 86_400_000], [3000, 0]], rows);
    let flags = advised(text, "--arrival-column Start --cost-column TotalCPU");
    let rows = "4 rows read, 3 skipped (1 by --where, 2 Slurm job steps)";
    assert_reads(text, &flags, &[[0, 62_500]], rows);
}

#[test]
fn an_unknown_time_in_the_standard_workload_format_is_refused_until_it_is_skipped() {
    let rest = " -1".repeat(14);
    let text = format!("; Version: 2.2\n;\n1 0 9 5{rest}\n2 3 -1 -1{rest}\n3 4 0 7{rest}");
    let flags = advised(&text, "");
    assert_refused(text.as_bytes(), &flags, "line 4, column 4: \"-1\" is negative; such rows");
    let rows = "3 rows read, 1 skipped (1 by --where)";
    assert_reads(&text, &advised(&text, &flags), &[[0, 5000], [4000, 7000]], rows);
}

#[test]
fn logs_divide_at_spaces_outside_quotes_and_brackets() {
    let line = |second, cost| {
        format!(
            "::1 - - [01/May/2024:12:00:0{second} +0000] \"GET /?a=1,2 HTTP/1.1\" 200 \
             \"Mozilla/5.0 (X11; Linux) (KHTML, like Gecko)\" {cost}\n"
        )
    };
    let (jobs, rows) = ([[0, 5], [2000, 7]], "2 rows read, 0 skipped");
    let flags = "--arrival-column 4 --unit s --cost-column";
    assert_reads(&(line(0, "0.005") + &line(2, "0.007")), &format!("{flags} 8"), &jobs, rows);
    assert_reads(
        &(line(0, "rt=0.005") + &line(2, "rt=0.007")),
        &format!("{flags} rt"),
        &jobs,
        rows,
    );
    let iis = "#Version: 1.0\n#Fields: date time cs-method time-taken
2024-05-01 12:00:00 GET 5\n2024-05-01 12:00:02 GET 7";
    assert_reads(iis, "--arrival-column datetime --cost-column time-taken --unit ms", &jobs, rows);
    let python = "2024-05-01 12:00:00,250 INFO 5ms\n2024-05-01 12:00:02,250 INFO 7ms";
    assert_reads(python, "--arrival-column 1 --cost-column 3", &jobs, rows);
    let go = "2024/05/01 12:00:00 INFO listening port=80
2024/05/01 12:00:00 INFO served took=5ms\n2024/05/01 12:00:02 INFO served again took=7ms";
    let flags = advised(go, "--arrival-column 1 --cost-column took");
    assert_reads(go, &flags, &jobs, "3 rows read, 1 skipped (1 by --where)");
}

#[test]
fn costs_that_cannot_be_of_one_kind_of_job_get_a_warning() {
    let about =
        |cost: fn(u32) -> u32| warnings((0..40).map(|i| format!("{i},{}", cost(i))), "--unit s");
    assert_eq!(about(|i| i * i), "");
    assert!(about(|i| i % 3 / 2).contains("zero in 27 of 40 rows"));
    assert!(about(|i| 1 + i % 2 * 5000).contains("two kinds: 20 of at most 1.0ms"));
    assert!(about(|i| if i == 39 { 39 } else { 1 }).contains("Line 41 costs as much"));

    let text = "kind,arrival_s,value\nsize,0,900\ntime,0,2";
    assert!(
        warnings_of(text, "--cost-column value --unit ms")
            .contains("column 1 (kind) holds \"size\", \"time\"")
    );
}

#[test]
fn arrivals_that_would_mislead_get_a_warning() {
    let epoch = |step: u32| (0..40).map(move |i| format!("{},5", 1_700_000_000 + i / step));
    assert_eq!(warnings(epoch(1), "--unit s"), "");
    assert!(warnings(epoch(1), "--unit ms").contains("look like s since 1970"));
    assert!(warnings(epoch(10), "--unit s").contains("whole seconds"));
    let clocks = ["23:59:59,1", "00:00:01,1"].map(String::from);
    assert!(warnings(clocks.into_iter(), "").contains("line 3 goes back"));
}
