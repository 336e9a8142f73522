package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"devrunner/frontend/e2e/harness"
)

const (
	scaleFactor = 10
	// mostGrowth allows for a fifth of noise.
	mostGrowth = 1.2 * scaleFactor
)

// dimension is one way in which a job grows.
type dimension struct {
	title string
	usual int
	run   func(*load)
}

var dimensions = []dimension{
	{"File size, MB", 2, growFile},
	{"File count", 2_000, growTree},
	{"Project count", 20, growRegistry},
	{"Client count", 4, growClients},
}

// load is a fresh broker under a job of one size.
type load struct {
	*scope
	host     *harness.Host
	size     int
	measured []measurement
}

type measurement struct {
	what  string
	value float64
}

func measureScale(s *scope) {
	for _, d := range dimensions {
		var loads []*load
		for _, size := range []int{d.usual, scaleFactor * d.usual} {
			s.within(fmt.Sprint(partScale, " ", d.title, " ", size), func(s *scope) {
				l := &load{scope: s, host: harness.New(s), size: size}
				d.run(l)
				l.measured = append(l.measured, measurement{"Broker's peak memory, MiB", procMiB(statusOf(l.host.Broker.Pid), "VmHWM")})
				loads = append(loads, l)
			})
		}
		for i := 0; len(loads) == 2 && i < len(loads[0].measured); i++ {
			usual, grown := loads[0].measured[i], loads[1].measured[i]
			growth := grown.value / usual.value
			s.report.scale = append(s.report.scale, []string{
				fmt.Sprintf("%s: %d to %d", d.title, loads[0].size, loads[1].size), usual.what, figure(usual.value), figure(grown.value),
				verdict(fmt.Sprintf("%.1f×", growth), growth <= mostGrowth),
			})
		}
	}
}

func (l *load) time(what string, call func(round int) time.Duration) {
	var times series
	for round := range 1 + l.samples[scan] {
		times = append(times, call(round))
	}
	l.measured = append(l.measured, measurement{what + ", ms", times.median()})
}

func marker(number int) string { return fmt.Sprintf("marker_%d_end", number) }

// filler returns numbered lines, so that no two files are alike.
func filler(seed, size int) string {
	var text strings.Builder
	for line := 0; text.Len() < size; line++ {
		fmt.Fprintf(&text, "\tvalue%d := compute(input, %d) // an ordinary line of code\n", line, seed)
	}
	return text.String()
}

func (l *load) writable(files harness.Files) (*harness.Folder, *harness.Client) {
	app := l.host.Project(project, files)
	app.Git("switch", "--quiet", "--create", "work")
	l.host.Owner("allow", project, "write")
	syscall.Sync()
	return app, unchecked(l.host.Stdio())
}

func (l *load) searchOnce(client *harness.Client, number int) time.Duration {
	found := client.Call("search_text", harness.Args{"project": project, "query": marker(number)})
	if found.Int("results.#") != 1 {
		l.Errorf("%s should be found once: %.300s", marker(number), found.Raw)
	}
	return found.Elapsed
}

func growFile(l *load) {
	content := filler(0, l.size*1e6)
	for round := range 1 + l.samples[scan] {
		content += marker(round) + "\n"
	}
	_, client := l.writable(harness.Files{theFile: content})
	l.time("Read a page", func(round int) time.Duration {
		return client.Call("read_file", harness.Args{"project": project, "path": theFile, "offset": round}).Elapsed
	})
	l.time("Search", func(round int) time.Duration { return l.searchOnce(client, round) })
	hash := hashOf(content)
	l.time("Edit a line", func(round int) time.Duration {
		edited := client.Call("replace_text", harness.Args{"project": project, "path": theFile, "expectedSha256": hash, "oldText": marker(round), "newText": newLine})
		hash = edited.Str("sha256")
		return edited.Elapsed
	})
}

func growTree(l *load) {
	name := func(i int) string { return fmt.Sprintf("part%d/file%d.go", i/50, i) }
	files := harness.Files{}
	for i := range l.size {
		files[name(i)] = filler(i, smallFile/2) + marker(i) + "\n"
	}
	app, client := l.writable(files)
	started := time.Now()
	l.searchOnce(client, l.size-1)
	awaitIndexOf(l.scope, l.host, app.Dir)
	l.measured = append(l.measured, measurement{"First search and index, ms", milliseconds(time.Since(started))})
	l.time("Search", func(round int) time.Duration { return l.searchOnce(client, round) })
	l.time("Glob", func(round int) time.Duration {
		return client.Call("glob_files", harness.Args{"project": project, "pattern": "**/" + filepath.Base(name(round))}).Elapsed
	})
	l.time("Status after an edit", func(round int) time.Duration {
		app.Write(harness.Files{name(0): marker(round)})
		return client.Call("git_status", harness.Args{"project": project}).Elapsed
	})
}

func growRegistry(l *load) {
	name := func(i int) string { return fmt.Sprint(project, i%l.size) }
	projects := harness.Args{}
	for i := range l.size {
		projects[name(i)] = harness.Args{"root": l.host.Folder(name(i), harness.Files{theFile: filler(i, smallFile)}).Dir}
	}
	registry, err := json.Marshal(harness.Args{"projects": projects})
	l.must(err)
	l.host.Folder(l.host.Paths.ConfigDir, harness.Files{"projects.json": string(registry)})
	client := unchecked(l.host.Stdio())
	l.time("List projects", func(int) time.Duration { return client.Call("list_projects", nil).Elapsed })
	l.time("Read 4 KB", func(round int) time.Duration {
		return client.Call("read_file", harness.Args{"project": name(round), "path": theFile}).Elapsed
	})
	l.time("Search every project", func(round int) (total time.Duration) {
		for i := range l.size {
			total += client.Call("search_text", harness.Args{"project": name(i), "query": marker(round)}).Elapsed
		}
		return total
	})
}

func growClients(l *load) {
	l.host.Project(project, harness.Files{theFile: filler(0, smallFile)})
	shared := l.host.HTTP()
	var overStdio, overHTTP []*harness.Client
	for range l.size {
		overStdio = append(overStdio, unchecked(l.host.Stdio()))
		overHTTP = append(overHTTP, unchecked(l.host.Dial(shared.URL, l.host.Secret(l.host.Paths.HTTPToken())).Initialize()))
	}
	l.time("20 reads each at once, stdio", func(int) time.Duration { return l.readTogether(overStdio) })
	l.time("20 reads each at once, HTTP", func(int) time.Duration { return l.readTogether(overHTTP) })
	l.measured = append(l.measured, measurement{"HTTP frontend's peak memory, MiB", procMiB(statusOf(shared.Process.Pid), "VmHWM")})
}

func (l *load) readTogether(clients []*harness.Client) time.Duration {
	started := time.Now()
	var reading sync.WaitGroup
	for _, client := range clients {
		reading.Go(func() {
			for range 20 {
				if read := client.Try("read_file", harness.Args{"project": project, "path": theFile}); read.IsError {
					l.report.fail(l.name + ": " + read.Text)
					return
				}
			}
		})
	}
	reading.Wait()
	return time.Since(started)
}
