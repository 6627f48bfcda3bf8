//! The program, as a user runs it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const POLICIES: [&str; 11] = [
    "fifo",
    "fifo-bounded",
    "fifo-expire",
    "priority",
    "edf",
    "edf-expire",
    "edf-learned",
    "edf-hinted",
    "edf-classes",
    "edf-triage",
    "codel",
];

/// With one worker, the second job can be on time only if it overtakes the third.
const TRACE: &str = "arrival_ms,cost_ms,deadline_ms,importance
0,10,20,medium
2,10,20,high
1,10,90,low
";

/// A folder to run the program in.
struct Folder(TempDir);

impl Folder {
    fn with(name: &str, text: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(name), text).unwrap();
        Self(folder)
    }

    fn new() -> Self {
        Self::with("trace.csv", TRACE)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shiftwork-bench"));
        command.args(args.split(' ')).current_dir(&self.0);
        command
    }

    fn run(&self, args: &str) -> Output {
        self.command(args).output().unwrap()
    }

    fn text(&self, args: &str) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{args} --json"))).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}

/// Checks that the program reports an error, and does not panic.
#[track_caller]
fn assert_fails(command: &mut Command, cause: &str) -> Output {
    let output = command.output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    let is_reported = !output.status.success() && !error.contains("panicked");
    assert!(is_reported && error.contains(cause), "{command:?}: {error}");
    output
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

#[test]
fn replay_counts_each_policys_jobs_overall_and_by_importance() {
    let report = Folder::new().json("replay trace.csv --simulate --workers 1 --bound 1");
    let policies = &report["policies"];
    assert_eq!(column(policies, "name"), POLICIES);
    assert_eq!(column(policies, "on_time"), [2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 2]);
    assert_eq!(column(policies, "late"), [1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1]);
    assert_eq!(column(policies, "dropped"), [0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(policies[0]["by_importance"]["high"]["late"], 1);
    assert_eq!(policies[0]["p99_response_ms"], 28.0);
    assert_eq!(report["load"], 15.0);
}

#[test]
fn every_form_of_the_report_counts_the_rows_and_gives_the_warnings() {
    let folder =
        Folder::with("t.csv", "verb,arrival_s,cost_s\nGET,0,0\nPUT,1,9\nGET,2,0\nGET,3,1\n");
    let args = "replay t.csv --simulate --where verb=GET --html page.html";
    let report = folder.json(args);
    let rows = json!({"read": 4, "skipped": 1, "skipped_by_cause": {"where": 1}});
    assert_eq!((&report["jobs"], &report["rows"]), (&json!(3), &rows));
    let warning = report["warnings"][0].as_str().unwrap();
    assert!(warning.contains("zero in 2 of 3 rows"), "{warning}");
    for text in [folder.text(args), folder.read("page.html")] {
        assert!(text.contains("4 rows read, 1 skipped") && text.contains(warning), "{text}");
    }
}

#[test]
fn a_plan_gives_each_policys_fewest_workers_with_or_without_real_threads() {
    let folder = Folder::new();
    for args in ["replay trace.csv --plan 100 --simulate", "replay trace.csv --plan 100%"] {
        let plan = &folder.json(args)["plan"]["policies"];
        assert_eq!(column(plan, "name"), POLICIES);
        assert_eq!(column(plan, "workers")[..5], [2, 2, 2, 1, 1]);
    }
    let table = folder.text("replay trace.csv --plan 100 --simulate --html page.html");
    for text in [table, folder.read("page.html")] {
        assert!(
            text.contains("100% of jobs on time (3 of 3), simulated at the recorded"),
            "{text}"
        );
    }
}

#[test]
fn a_plan_keeps_the_arrivals_that_the_load_gave() {
    let folder = Folder::with("t.csv", "arrival_s,cost_s,deadline_s\n0,4,4\n10,4,4\n20,4,4\n");
    let fifo = |flags: &str| {
        let report = folder.json(&format!("replay t.csv --simulate --plan 100 {flags}"));
        report["plan"]["policies"][0]["workers"].clone()
    };
    assert_eq!(
        ["--workers 1", "--workers 1 --load 2", "--workers 2 --load 2"].map(fifo),
        [1, 2, 3]
    );
}

#[test]
fn a_plan_says_when_no_number_of_workers_is_enough() {
    let folder = Folder::with("t.csv", "arrival_s,cost_s,deadline_s\n0,1,2\n1,3,2\n");
    let args = "replay t.csv --simulate --plan 99";
    assert!(folder.text(args).contains("No number of workers can: at most 1 job can be on time"));
    assert_eq!(
        column(&folder.json(args)["plan"]["policies"], "workers"),
        [&Value::Null; POLICIES.len()]
    );
}

#[test]
fn codel_goes_by_its_flags_and_a_drop_is_timed_from_its_arrival() {
    let args = "replay trace.csv --simulate --workers 1 --target 2ms --interval 3ms";
    let codel = &Folder::new().json(args)["policies"][10];
    assert_eq!((&codel["dropped"], &codel["p50_told_ms"]), (&json!(2), &json!(8.0)));
}

#[test]
fn the_bursty_workload_depends_on_its_seed_alone() {
    let folder = Folder::new();
    let [first, again, other] =
        [1, 1, 2].map(|seed| folder.json(&format!("replay --simulate --seed {seed}")));
    assert_eq!(first, again);
    assert_ne!(first["policies"], other["policies"]);
}

#[test]
fn real_threads_run_live_jobs_and_drop_those_that_cannot_be_on_time() {
    // No delay of the machine's can change either job's outcome.
    let folder = Folder::with("t.csv", "arrival_ms,cost_ms,deadline_s\n0,2,0\n1,2,3600\n");
    let policies = &folder.json("replay t.csv --workers 1 --interval 1h")["policies"];
    assert_eq!(column(policies, "name"), [&POLICIES[..], &["rayon", "tokio"]].concat());
    assert_eq!(column(policies, "on_time"), [1; 13]);
    assert_eq!(column(policies, "dropped"), [0, 0, 1, 0, 0, 1, 1, 1, 1, 1, 0, 0, 0]);
}

#[test]
fn the_page_is_self_contained_and_keeps_text_as_text() {
    let folder = Folder::with("a&lt;b.csv", TRACE);
    let table = folder.text("replay a&lt;b.csv --simulate --html page.html");
    let page = folder.read("page.html");
    assert!(page.contains("<svg") && page.contains("a&amp;lt;b.csv"), "{page}");
    for unwanted in ["a&lt;b", "<script", "src=", "href="] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
    assert!(POLICIES.iter().all(|name| page.contains(name) && table.contains(name)));
}

#[test]
fn compare_reports_a_chosen_case_and_draws_its_ratio() {
    let folder = Folder::new();
    let report = folder.json("compare --case priority-deep --scale 0.001 --rounds 3 --svg c.svg");
    assert_eq!(column(&report["cases"], "name"), ["priority-deep"]);
    let case = &report["cases"][0];
    assert_eq!(column(&case["contenders"], "side"), ["ours", "peer", "peer"]);
    assert_eq!(case["allocator"], if cfg!(feature = "mimalloc") { "mimalloc" } else { "system" });
    assert_eq!(case["contenders"][0]["samples"].as_array().unwrap().len(), 3);
    let label = format!("{:.2}×", case["ratio"].as_f64().unwrap());
    assert!(folder.read("c.svg").contains(&label));
}

#[test]
fn chart_draws_saved_reports_together_and_names_another_allocator() {
    let folder = Folder::new();
    let mut report = folder.json("compare --case priority-deep --scale 0.001 --rounds 1");
    for (allocator, ratio) in [("system", 7.25), ("mimalloc", 0.75)] {
        report["cases"][0]["allocator"] = allocator.into();
        report["cases"][0]["ratio"] = ratio.into();
        fs::write(folder.path(allocator), report.to_string()).unwrap();
    }
    folder.text("chart system mimalloc --svg c.svg");
    let chart = folder.read("c.svg");
    for label in ["7.25×", "0.75×", ", mimalloc"] {
        assert_eq!(chart.matches(label).count(), 1, "{label}");
    }
    let mut onto_input = folder.command("chart system mimalloc --svg mimalloc");
    assert_fails(&mut onto_input, "would overwrite the input");
}

#[test]
fn a_group_selects_its_own_cases() {
    let list = Folder::new().text("compare timers --list");
    assert!(["timer-lateness", "timer-bytes"].iter().all(|case| list.contains(case)), "{list}");
    assert!(!list.contains("pool-outside"), "{list}");
}

#[test]
fn bad_input_fails_with_its_cause() {
    let folder = Folder::with("bad.csv", "arrival_s,cost_s\n0,1\n1,x\n");
    for (args, cause) in [
        ("replay bad.csv", "bad.csv: line 3, column 2 (cost_s)"),
        ("replay absent.csv", "absent.csv"),
        ("replay --workers 0", "--workers"),
        ("replay --workers 5000", "limited to 1,024 workers"),
        ("replay --load -1", "expected a number from 0.001 to 1000"),
        ("replay --plan 0.99", "expected a number from 1 to 100"),
        ("replay --unit ms", "<TRACE.csv>"),
        ("compare sprockets", "possible values: pools"),
        ("compare pools --case timer-fire", "no case in pools is named `timer-fire`"),
        ("compare --contender nobody", "named `nobody`"),
        ("chart bad.csv --svg c.svg", "cannot read bad.csv as a report"),
    ] {
        assert_fails(&mut folder.command(args), cause);
    }
}

#[test]
fn the_trace_is_never_overwritten_under_any_of_its_names() {
    let folder = Folder::new();
    let trace = folder.path("trace.csv");
    fs::hard_link(&trace, folder.path("hard.csv")).unwrap();
    let mut names = vec![trace.clone()];
    names.extend(["trace.csv", "./trace.csv", "hard.csv"].map(PathBuf::from));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("trace.csv", folder.path("soft.csv")).unwrap();
        std::os::unix::fs::symlink(".", folder.path("here")).unwrap();
        names.extend(["here/trace.csv", "soft.csv"].map(PathBuf::from));
        let mut from_stdin = folder.command("replay /dev/stdin --simulate --html trace.csv");
        assert_fails(from_stdin.stdin(File::open(&trace).unwrap()), "would overwrite the input");
    }
    for name in &names {
        let mut as_output = folder.command("replay trace.csv --simulate --html");
        assert_fails(as_output.arg(name), "would overwrite the input trace.csv");
        let mut as_input = folder.command("replay --simulate --html trace.csv");
        assert_fails(as_input.arg(name), "would overwrite the input");
    }
    let appending = File::options().append(true).open(&trace).unwrap();
    let mut to_stdout = folder.command("replay trace.csv --simulate");
    assert_fails(to_stdout.stdout(appending), "standard output would overwrite the input");
    assert_eq!(folder.read("trace.csv"), TRACE);
}

#[test]
fn two_outputs_share_a_device_but_not_a_file() {
    let folder = Folder::new();
    for args in [
        "replay trace.csv --simulate --json --html",
        "compare --case priority-deep --scale 0.001 --rounds 1 --json --svg",
    ] {
        let file = File::create(folder.path("out")).unwrap();
        assert_fails(folder.command(args).arg("out").stdout(file), "the same file");
        assert!(folder.command(args).arg("out").stdout(Stdio::null()).status().unwrap().success());
        let mut discarded = folder.command(args);
        let device = if cfg!(windows) { "NUL" } else { "/dev/null" };
        assert!(discarded.arg(device).stdout(Stdio::null()).status().unwrap().success());
    }
}

#[test]
fn an_output_with_nowhere_to_go_is_refused_before_any_work() {
    for (path, cause) in [("absent/c.svg", "does not exist"), (".", "it is a directory")] {
        let args = format!("compare --case priority-deep --scale 0.001 --svg {path}");
        assert!(assert_fails(&mut Folder::new().command(&args), cause).stdout.is_empty());
    }
}

/// Linux counts each thread's stack against the limit on address space, so huge stacks set a limit
/// on threads.
#[cfg(target_os = "linux")]
#[test]
fn threads_that_cannot_be_started_are_an_error_for_every_contender() {
    use shiftwork_bench::{Setup, Suite};

    const STACK: usize = 1 << 30;
    let limited = |threads: usize, args: &[&str]| {
        let script = format!("ulimit -v {} && exec \"$@\"", (threads * STACK + STACK / 2) / 1024);
        let mut command = Command::new("sh");
        command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_shiftwork-bench")]).args(args);
        // An allocator that reserves address space in bulk would take the stacks' share.
        command.env("MALLOC_ARENA_MAX", "1").env("MIMALLOC_ARENA_RESERVE", "32MiB");
        command.env("RUST_MIN_STACK", STACK.to_string());
        command
    };
    assert_fails(&mut limited(0, &[]), "cannot start");
    assert_fails(&mut limited(1, &["replay", "--seconds", "0.01"]), "could not be started");
    let cases = Suite::standard().cases(Setup::default());
    for name in
        ["pool-round-trip", "pool-outside", "fifo-2x2-1024", "timer-fire", "deadline-outside"]
    {
        let contenders = cases.iter().find(|case| case.name() == name).unwrap().contenders();
        // That one runs on the calling thread.
        for contender in contenders.iter().filter(|found| found.name() != "tokio-util DelayQueue") {
            // The watchdog takes one thread, and the second of the contender's is refused.
            let args =
                ["compare", "--workers", "2", "--case", name, "--contender", contender.name()];
            assert_fails(&mut limited(2, &args), "cannot start");
        }
    }
    for (threads, name, contender) in [
        (1, "fiber-yield", "shiftwork fibers"),
        (1, "fiber-yield", "may"),
        (1, "fiber-echo", "tokio current-thread"),
        (2, "fiber-echo", "shiftwork fibers"),
        (4, "pool-outside-x4", "ThreadPool"),
    ] {
        let args = ["compare", "--case", name, "--contender", contender];
        assert_fails(&mut limited(threads, &args), "cannot start");
    }
}
