package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"devrunner/frontend/e2e/harness"
)

const mostHits = 200

func searchTargets(large float64) targets { return targets{"small": 4, "medium": 10, "large": large} }

var searchOperations = []operation{
	{id: "first", title: "First search, before the index exists", routes: registryStdio, cost: slow, targets: targets{anyTree: 1}, run: searchFirst},
	{id: "find", title: "Find by name", routes: registrySet | portable, cost: scan, targets: searchTargets(20), needsIndex: true, run: findByName},
	{id: "glob", title: "Glob", routes: bothSets | portable, cost: scan, targets: searchTargets(20), needsIndex: true, run: glob},
	{
		id: "literal", title: "Rare literal", routes: bothSets | portable, cost: scan, needsIndex: true,
		targets: searchTargets(50), portableTargets: targets{"large": 4}, run: searchFor(rareLiteral),
	},
	{id: "caseblind", title: "Case-blind literal", routes: bothSets | portable, cost: scan, targets: searchTargets(15), needsIndex: true, run: searchFor(caseBlindLiteral)},
	{id: "regex", title: "Regex holding a literal", routes: bothSets | portable, cost: scan, targets: searchTargets(15), needsIndex: true, run: searchFor(regexWithLiteral)},
	{id: "classes", title: "Regex with no literal", routes: bothSets | portable, cost: slow, targets: searchTargets(1.0 / 3), needsIndex: true, run: searchFor(regexOfClasses)},
	{id: "common", title: "Common word, first 200", routes: bothSets | portable, cost: scan, targets: targets{anyTree: 5, "medium": 10}, needsIndex: true, run: searchCommon},
}

// query is a literal of word characters, or a regex that RE2 and ripgrep read alike.
type query struct {
	text             string
	regex, caseBlind bool
}

func rareLiteral(c *corpus) query { return query{text: c.rareWord(rareWordLength)} }

func caseBlindLiteral(c *corpus) query {
	return query{text: strings.ToLower(c.rareWord(rareWordLength)), caseBlind: true}
}

func regexWithLiteral(c *corpus) query {
	word := c.rareWord(rareWordLength + 2)
	return query{text: anyOf(c, []string{"[A-Za-z]+" + word[1:], word[:len(word)-2] + "[A-Za-z0-9_]+"}), regex: true}
}

// regexOfClasses keeps only the shape of a long word, in classes too wide to be spelled out as literals.
func regexOfClasses(c *corpus) query {
	var pattern strings.Builder
	for _, letter := range c.rareWord(2 * rareWordLength) {
		class := "[0-9_]"
		for _, half := range []string{"a-m", "n-z", "A-M", "N-Z"} {
			if rune(half[0]) <= letter && letter <= rune(half[2]) {
				class = "[" + half + "]"
			}
		}
		pattern.WriteString(class)
	}
	return query{text: pattern.String(), regex: true}
}

func (q query) call(t *turn) (tool string, args harness.Args) {
	switch {
	case !t.inWorkspace():
		return "search_text", harness.Args{"project": project, "query": q.text, "regex": q.regex, "caseSensitive": !q.caseBlind, "maxResults": mostHits}
	case q.caseBlind:
		return "search_files", harness.Args{"pattern": "(?i)" + q.text, "maxResults": mostHits}
	}
	return "search_files", harness.Args{"pattern": q.text, "maxResults": mostHits}
}

// timedWhole asks anew until an answer fits one page: a search that stops early would flatter us.
func (t *turn) timedWhole(ask func() (tool string, result harness.Result)) harness.Result {
	for {
		if tool, result := ask(); !t.succeeded(tool, result).Bool("truncated") {
			t.record(tool, result.Elapsed)
			return result
		}
	}
}

func searchFor(draw func(*corpus) query) func(*turn) {
	return func(t *turn) {
		var q query
		ours := t.timedWhole(func() (string, harness.Result) {
			q = draw(t.stage.corpus)
			tool, args := q.call(t)
			return tool, t.try(tool, args)
		})
		t.compareWithRipgrep(q, ours)
	}
}

func searchFirst(t *turn) {
	var q query
	ours := t.timedWhole(func() (string, harness.Result) {
		q = rareLiteral(t.stage.corpus)
		ours := harness.Result{IsError: true, Text: "no fresh broker"}
		t.within(t.name, func(s *scope) {
			h := harness.New(s)
			t.stage.register(h)
			ours = unchecked(h.Stdio()).Try(q.call(t))
		})
		return "search_text", ours
	})
	t.compareWithRipgrep(q, ours)
}

func (t *turn) compareWithRipgrep(q query, ours harness.Result) {
	if t.withPeer {
		theirs := t.askPeer(ripgrepPeer, "advanced-search", harness.Args{"path": ".", "pattern": q.text, "fixedStrings": !q.regex, "caseSensitive": !q.caseBlind})
		t.expectSameHits(q.text, hitsOf(ours), hitsIn(theirs.Text, ripgrepHit))
	}
}

// searchCommon has a peer that starts a search in one call and hands out its hits in others.
// Only the first is timed, which favours the peer.
func searchCommon(t *turn) {
	word := t.stage.commonWord()
	ours := t.timed(query{text: word}.call(t))
	for _, found := range hitsOf(ours) {
		lines := strings.SplitN(t.stage.checkout.Read(found.path), "\n", found.line+1)
		if len(lines) < found.line || !strings.Contains(lines[found.line-1], word) {
			t.Errorf("%q is not at %v", word, found)
		}
	}
	if !t.withPeer {
		return
	}
	commander := t.stage.peerClient(commanderPeer)
	page := t.askPeer(commanderPeer, "start_search", harness.Args{
		"path": t.stage.checkout.Dir, "pattern": word, "searchType": "content", "literalSearch": true, "ignoreCase": false, "contextLines": 0, "maxResults": mostHits,
	})
	session := commanderSession.FindString(page.Text)
	for isDone := false; !isDone; {
		page = commander.Call("get_more_search_results", harness.Args{"sessionId": session, "length": mostHits})
		isDone = strings.Count(page.Text, "\n📄") >= mostHits || strings.Contains(page.Text, "\nStatus: COMPLETED")
	}
	commander.Call("stop_search", harness.Args{"sessionId": session})
	awaitRest(t, commander.Process)
	// The peer's hits come in no order, so two full pages need not share any.
	if theirs := hitsIn(strings.ReplaceAll(page.Text, t.stage.checkout.Dir+"/", ""), commanderHit); len(theirs) < mostHits {
		t.expectSameHits(word, hitsOf(ours), theirs)
	} else if !ours.Bool("truncated") {
		t.expectSameHits(word, hitsOf(ours), append(theirs, hitsOf(ours)...))
	}
}

func findByName(t *turn) {
	var part string
	ours := t.timedWhole(func() (string, harness.Result) {
		part = t.stage.fromName(func(stem, _ string) string { return stem })
		return "find_files", t.try("find_files", harness.Args{"nameContains": part, "maxResults": mostHits})
	})
	pattern := "*"
	for _, letter := range part {
		if unicode.IsLetter(letter) {
			pattern += "[" + string(unicode.ToLower(letter)) + string(unicode.ToUpper(letter)) + "]"
		} else {
			pattern += string(letter)
		}
	}
	t.compareListings(pattern+"*", ours.Strs("results.#.path"))
}

func glob(t *turn) {
	var pattern string
	ours := t.timedWhole(func() (string, harness.Result) {
		pattern = t.stage.fromName(func(stem, extension string) string {
			return "**/" + stem[:2+t.stage.random.IntN(len(stem)-2)] + "*" + extension
		})
		return "glob_files", t.try("glob_files", harness.Args{"pattern": pattern})
	})
	t.compareListings(pattern, ours.Strs("paths"))
}

func (t *turn) compareListings(pattern string, ours []string) {
	if t.withPeer {
		theirs := t.askPeer(ripgrepPeer, "list-files", harness.Args{"path": ".", "filePattern": pattern})
		t.expectSameHits(pattern, hitsIn("./"+strings.Join(ours, "\n./"), listedFile), hitsIn(theirs.Text, listedFile))
	}
}

// hit is a line of a file or, with line 0, the file.
type hit struct {
	path string
	line int
}

var (
	ripgrepHit       = regexp.MustCompile(`(?m)^\./(.+?):(\d+):`)
	listedFile       = regexp.MustCompile(`(?m)^\./(.+)()$`)
	commanderHit     = regexp.MustCompile(`(?m)^📄 (.+?):(\d+) - `)
	commanderSession = regexp.MustCompile(`search_\d+_\d+`)
)

func hitsOf(result harness.Result) (hits []hit) {
	for _, found := range result.Get("results").Array() {
		hits = append(hits, hit{found.Get("path").Str, int(found.Get("line").Int())})
	}
	return hits
}

func hitsIn(text string, form *regexp.Regexp) (hits []hit) {
	for _, parts := range form.FindAllStringSubmatch(text, -1) {
		line, _ := strconv.Atoi(parts[2])
		hits = append(hits, hit{parts[1], line})
	}
	return hits
}

// expectSameHits compares what both should see: tracked files that are neither dot files nor sensitive.
func (t *turn) expectSameHits(asked string, ours, theirs []hit) {
	only := func(these, others []hit) []hit {
		return slices.DeleteFunc(slices.Clone(these), func(h hit) bool {
			return !t.stage.isFile[h.path] || slices.Contains(others, h) || t.isSensitive(h.path)
		})
	}
	t.report.checked++
	if extra, missing := only(ours, theirs), only(theirs, ours); len(extra)+len(missing) > 0 {
		t.Errorf("%s: %q: only we found %v, only the peer found %v", routeNames[t.route], asked, extra[:min(5, len(extra))], missing[:min(5, len(missing))])
	}
}

func (t *turn) isSensitive(path string) bool {
	result := t.try("read_file", harness.Args{"path": path, "limit": 1})
	return result.IsError && strings.Contains(result.Text, "Sensitive path is blocked")
}
