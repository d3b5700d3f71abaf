// A goroutine that a ticker paces, and that computes for a fifth of each period.
package main

import (
	"fmt"
	"time"
)

const period = 25 * time.Millisecond

var checksum uint64

func encode() {
	sum := checksum
	for i := uint64(0); i < 1000000; i++ {
		sum = sum*31 + i
	}
	checksum = sum
}

func main() {
	var harm time.Duration
	ticker := time.NewTicker(period)
	last := time.Now()
	for i := 0; i < 50; i++ {
		<-ticker.C
		encode()
		if late := time.Since(last) - period; late > harm {
			harm = late
		}
		last = time.Now()
	}
	fmt.Println("harm", harm.Nanoseconds())
}
