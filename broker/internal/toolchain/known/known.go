// Package known lists the toolchains that devrunner looks for. It is plain data, which the owner's commands need too.
package known

// Programs are the toolchains' commands that are looked for on the owner's PATH.
var Programs = []string{
	"node", "npm", "npx", "pnpm", "yarn", "corepack", "bun", "deno",
	"go", "gofmt", "golangci-lint",
	"python", "python3", "pip", "pip3", "uv", "poetry", "pytest", "ruff",
	"cargo", "rustc", "rustup",
	"java", "javac", "mvn", "gradle", "kotlinc",
	"ruby", "bundle", "php", "composer", "dotnet", "elixir", "mix", "erl", "swift", "zig", "dart",
	"make", "just", "cmake", "ninja", "cc", "gcc", "clang", "pkg-config",
	"asdf", "mise",
}

// VersionArguments returns what makes a program print its version, or nil for one that cannot.
func VersionArguments(program string) []string {
	switch program {
	case "go", "zig":
		return []string{"version"}
	case "gofmt", "erl":
		return nil
	case "java", "javac", "kotlinc":
		return []string{"-version"}
	}
	return []string{"--version"}
}

// Store is a folder in which a version manager or a package manager keeps what it has downloaded.
type Store struct {
	// Home is its usual place below the home folder, and Variable names another.
	Home, Variable string
	// Parts, if set, are all that is shown of a folder that also holds credentials or must be writable.
	Parts []string
}

// Stores are shown to commands, read-only.
var Stores = []Store{
	{Home: "go/pkg/mod", Variable: "GOMODCACHE"},
	{Home: ".cargo", Variable: "CARGO_HOME", Parts: []string{"bin", "git", "registry"}},
	{Home: ".rustup", Variable: "RUSTUP_HOME"},
	{Home: ".nvm", Variable: "NVM_DIR", Parts: []string{"versions"}},
	{Home: ".volta", Variable: "VOLTA_HOME"},
	{Home: ".cache/node/corepack", Variable: "COREPACK_HOME"},
	{Home: ".local/share/pnpm", Variable: "PNPM_HOME"},
	{Home: "Library/pnpm"},
	{Home: ".cache/ms-playwright", Variable: "PLAYWRIGHT_BROWSERS_PATH"},
	{Home: "Library/Caches/ms-playwright"},
	{Home: ".pyenv", Variable: "PYENV_ROOT"},
	{Home: ".local/share/uv/python", Variable: "UV_PYTHON_INSTALL_DIR"},
	{Home: ".local/lib"},
	{Home: ".rbenv", Variable: "RBENV_ROOT"},
	{Home: ".asdf", Variable: "ASDF_DATA_DIR"},
	{Home: ".tool-versions"},
	{Home: ".local/share/mise", Variable: "MISE_DATA_DIR"},
	{Home: ".m2", Parts: []string{"repository"}},
	{Home: ".nuget", Parts: []string{"packages"}},
}

// Settings are the owner's variables that commands get as they are.
var Settings = []string{"LANG", "LC_ALL", "LC_CTYPE", "TZ", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME"}

// Variables lists all that discovery reads of the owner's environment.
func Variables() []string {
	variables := append([]string{"PATH", "GOPATH", "GOENV", "XDG_CONFIG_HOME"}, Settings...)
	for _, store := range Stores {
		if store.Variable != "" {
			variables = append(variables, store.Variable)
		}
	}
	return variables
}
