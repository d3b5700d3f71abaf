//! A thread paced by a channel, whose mutex another thread holds once for 150 ms.

use std::sync::{mpsc, Arc, Mutex};
use std::thread::{sleep, Builder, JoinHandle};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_millis(10);

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

/// CLOCK_MONOTONIC, which an Instant does not reveal.
fn now() -> i64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(1, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}

fn compute(length: Duration) {
    let began = Instant::now();
    while began.elapsed() < length {
        for _ in 0..20000 {
            unsafe { std::arch::asm!("nop", "nop", "nop", "nop") };
        }
    }
}

fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    Builder::new().name(name.into()).spawn(body).unwrap()
}

fn main() {
    let (sender, receiver) = mpsc::channel();
    let settings = Arc::new(Mutex::new(0));
    let saved = settings.clone();
    spawn("saver", move || {
        sleep(PERIOD * 70 + PERIOD / 2);
        let _held = saved.lock().unwrap();
        let from = now();
        compute(Duration::from_millis(150));
        println!("fault {} {}", from, now());
    });
    spawn("capture", move || {
        for _ in 0..140 {
            sleep(PERIOD);
            sender.send(Instant::now()).unwrap();
        }
    });
    let mixer = spawn("mix", move || {
        let mut harm = Duration::ZERO;
        for sent in receiver {
            *settings.lock().unwrap() += 1;
            compute(PERIOD / 50);
            harm = harm.max(sent.elapsed());
        }
        println!("harm {}", harm.as_nanos());
    });
    mixer.join().unwrap();
}
