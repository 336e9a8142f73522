package sandboxprofiles

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestSeatbeltTakesPathsOnlyAsParameters(t *testing.T) {
	odd := `/src/a"))(allow default)(b PATH`
	rules := []Rule{{Path: "/usr", Access: ReadOnly}, {Path: odd, Access: Writable}, {Path: odd + "/x/.env", Access: Hidden}, {Path: odd + "/x", Access: Pinned}}
	options := Seatbelt(rules, false)
	profile := options[1]
	if want := []string{"-DP0=/usr", "-DP1=" + odd, "-DP2=" + odd + "/x/.env", "-DP3=" + odd + "/x"}; !slices.Equal(options[2:], want) {
		t.Errorf("the parameters are %q", options[2:])
	}
	if !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("the profile is malformed:\n%s", profile)
	}
	// The last rule that matches wins, so the order must be the caller's.
	if used := slices.Compact(regexp.MustCompile(`\(param "\w+"\)`).FindAllString(profile, -1)); strings.Join(used, "") != `(param "P0")(param "P1")(param "P2")(param "P3")` {
		t.Errorf("the profile uses %q", used)
	}
	for _, banned := range []string{"/src", "allow default", "SecurityServer", "securityd", "trustd", " ip "} {
		if strings.Contains(profile, banned) {
			t.Errorf("the profile holds %q", banned)
		}
	}
}

func TestSeatbeltLoopbackFiltersByRemoteAddress(t *testing.T) {
	outbound := regexp.MustCompile(`\(allow [^(]*network-outbound.*`).FindAllString(Seatbelt(nil, true)[1], -1)
	if !slices.Equal(outbound, []string{`(allow network-outbound (remote ip "localhost:*"))`}) {
		t.Errorf("the outbound rules are %q", outbound)
	}
}

func TestSeatbeltDeniesWhatItsDefaultMisses(t *testing.T) {
	profile := Seatbelt([]Rule{{Path: "/a", Access: ReadOnly}, {Path: "/b", Access: Writable}, {Path: "/b/.env", Access: Hidden}}, true)[1]
	firstAllow := strings.Index(profile, "(allow")
	for _, operation := range []string{"process-info*", "file-link", "file-clone"} {
		if !strings.Contains(profile[:firstAllow], " "+operation) {
			t.Errorf("%s is not denied from the start", operation)
		}
	}
	if !strings.HasSuffix(profile, "(deny file-clone (vnode-type DIRECTORY))\n") {
		t.Error("a later rule could allow cloning a folder")
	}
	// A hidden path's wildcard would lose to a narrower operation, so each that a path is given must be taken by the same name.
	operations := regexp.MustCompile(`file-[a-z*-]+`)
	taken := operations.FindAllString(withoutComments(seatbeltHidden), -1)
	for _, rule := range regexp.MustCompile(`\(allow .*`).FindAllString(seatbeltReadOnly+seatbeltWritable, -1) {
		for _, given := range operations.FindAllString(rule, -1) {
			if !slices.Contains(taken, given) {
				t.Errorf("a hidden path keeps %s", given)
			}
		}
	}
}
