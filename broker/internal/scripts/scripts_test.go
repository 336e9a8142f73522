package scripts

import "testing"

func TestHashIsLocalMCPDevRunners(t *testing.T) {
	pkg := &Package{Commands: map[string]string{"test": "echo ok"}}
	if got := pkg.Hash("test"); got != "c6c968f7c72364b81459db487661cb3c06698f9bb7cbae020c974d2d8306847d" {
		t.Errorf("the hash is %s", got)
	}
}

func TestInstallCategory(t *testing.T) {
	for _, c := range []struct{ name, command, want string }{
		{"postinstall", "node setup.js", "lifecycle-script"},
		{"prepare", "husky", "lifecycle-script"},
		{"npm:install", "true", "name-install"},
		{"setup", "npm ci", "value-install"},
		{"setup", "tsc && pnpm --filter web add left-pad", "value-install"},
		{"setup", "echo $(/usr/bin/npm 'i')", "value-install"},
		{"ci", "npm run ci:unit", ""},
		{"all", "npm run ci", ""},
		{"clean", "npm run build && rm -rf dist", ""},
		{"test", "pnpm -r test -- update", ""},
		{"test", "vitest run | tee log", ""},
	} {
		pkg := &Package{Commands: map[string]string{c.name: c.command}}
		if got := pkg.InstallCategory(c.name); got != c.want {
			t.Errorf("%s: %s is %q, want %q", c.name, c.command, got, c.want)
		}
	}
}
