package server

import (
	"maps"
	"slices"
	"sync"
	"time"

	pb "devrunner/proto/devrunner/v1"
)

// recentCalls is how many of a tool's latest latencies feed its percentiles.
const recentCalls = 256

type statistics struct {
	mutex sync.Mutex
	tools map[string]*toolCounts
}

type toolCounts struct {
	calls, errors int64
	recent        [recentCalls]time.Duration
}

func (s *statistics) add(tool string, elapsed time.Duration, failed bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	counts := s.tools[tool]
	if counts == nil {
		counts = &toolCounts{}
		s.tools[tool] = counts
	}
	counts.recent[counts.calls%recentCalls] = elapsed
	counts.calls++
	if failed {
		counts.errors++
	}
}

// Statistics returns the counts and latencies of each tool that has been called, by name.
func (s *Server) Statistics() []*pb.ToolStatistics {
	s.statistics.mutex.Lock()
	defer s.statistics.mutex.Unlock()
	var report []*pb.ToolStatistics
	for _, name := range slices.Sorted(maps.Keys(s.statistics.tools)) {
		counts := s.statistics.tools[name]
		sorted := slices.Sorted(slices.Values(counts.recent[:min(counts.calls, recentCalls)]))
		percentile := func(rank int) float64 { return float64(sorted[len(sorted)*rank/100].Microseconds()) / 1000 }
		report = append(report, &pb.ToolStatistics{Name: name, Calls: counts.calls, Errors: counts.errors, MedianMs: percentile(50), P95Ms: percentile(95)})
	}
	return report
}
