// Goroutines whose stacks grow, and which move between threads, in the middle of calls.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var counted atomic.Int64

//go:noinline
func descend(depth int) int {
	var room [512]byte
	counted.Add(1)
	if depth == 0 {
		time.Sleep(5 * time.Millisecond)
		return 0
	}
	room[depth] = 1
	return descend(depth-1) + int(room[depth])
}

//go:noinline
func risky(id int) int {
	if id%4 == 1 {
		panic(id)
	}
	return id
}

func try(id int) {
	defer func() {
		if recover() != nil {
			time.Sleep(30 * time.Millisecond)
		}
	}()
	risky(id)
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for id := 0; id < 4; id++ {
				descend(49)
				try(id)
				runtime.GC()
			}
		}()
	}
	group.Wait()
	fmt.Fprintln(os.Stderr, "counted", counted.Load())
}
