//! One call in four panics, and its handler then sleeps.
use std::{panic, thread, time::Duration};

mod mixer {
    #[inline(never)]
    pub fn mix(frame: usize) -> usize {
        assert!(frame % 4 != 1);
        std::thread::sleep(std::time::Duration::from_millis(1));
        frame + 1
    }
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let mut caught = 0;
    for frame in 0..40 * std::env::args().count() {
        if panic::catch_unwind(|| mixer::mix(frame)).is_err() {
            caught += 1;
            thread::sleep(Duration::from_millis(30));
        }
    }
    eprintln!("counted {caught}");
}
