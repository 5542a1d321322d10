use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use coterie::{Context, Error, Progress, Result};

use crate::threads;

/// Finishes only if all three threads take a task at once.
fn use_three_threads(context: &Context) -> Result<()> {
    let barrier = Barrier::new(3);
    context.map(0..3, |_| Ok(barrier.wait())).map(drop)
}

#[test]
fn results_and_the_first_error_come_in_item_order() {
    for context in [1, 2, 5].map(threads) {
        for len in [0, 1, 2, 1000] {
            assert_eq!(context.map(0..len, Ok).unwrap(), Vec::from_iter(0..len));
        }
        let outcome = context.map(0..1000, |item| {
            // Later items fail sooner.
            thread::sleep(Duration::from_millis(if item == 7 { 20 } else { 0 }));
            if item < 7 { Ok(()) } else { Err(Error::Data(item.to_string())) }
        });
        assert_eq!(outcome.unwrap_err().to_string(), "7");
    }
}

#[test]
fn a_nested_loop_stays_on_its_thread() {
    let context = threads(3);
    let stayed = context.map(0..20, |_| {
        let outer = thread::current().id();
        context.map(0..20, |_| Ok(thread::current().id() == outer))
    });
    assert_eq!(stayed.unwrap().concat(), [true; 400]);
    context.map(0..1, |_| use_three_threads(&context)).unwrap();
}

#[test]
fn a_panic_reaches_the_caller_and_frees_the_threads() {
    let context = threads(3);
    let job = || context.map(0..50, |item| if item == 9 { panic!("on purpose") } else { Ok(()) });
    assert!(catch_unwind(AssertUnwindSafe(job)).is_err());
    use_three_threads(&context).unwrap();
}

#[test]
fn the_observer_runs_on_the_calling_thread_and_can_cancel() {
    let caller = thread::current().id();
    let observer = |progress: Progress| {
        assert_eq!(thread::current().id(), caller);
        assert_eq!((progress.stage, progress.done, progress.total), ("waiting", 4, 9));
        ControlFlow::Break(())
    };
    for (count, caller_works) in [(1, true), (2, true), (2, false)] {
        let (context, barrier) = (threads(count).with_observer(&observer), Barrier::new(count));
        context.begin("waiting", 9);
        context.advance(4);
        let outcome = context.map(0..count, |_| {
            barrier.wait();
            if caller_works || thread::current().id() != caller {
                loop {
                    context.check()?;
                    thread::sleep(Duration::from_millis(1));
                }
            }
            Ok(())
        });
        assert!(matches!(outcome, Err(Error::Cancelled)));
        assert!(matches!(context.map(0..5, Ok), Err(Error::Cancelled)));
    }
}

#[test]
fn work_beyond_the_memory_limit_is_refused() {
    let limited = Context::new().with_memory_limit(1000);
    assert!(limited.reserve(1000, "work", "ask for less").is_ok());
    assert!(matches!(limited.reserve(1001, "", ""), Err(Error::Memory { bytes: 1001, .. })));
    assert!(matches!(Context::new().reserve(usize::MAX, "", ""), Err(Error::Memory { .. })));
}
