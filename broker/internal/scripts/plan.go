package scripts

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"devrunner/broker/internal/clients"
	"devrunner/broker/internal/registry"
	"devrunner/proto/fault"
)

// CodeChanged is the code of the error for a script that no longer matches its pin.
const CodeChanged = "SCRIPT_VALUE_CHANGED"

// stepRunner runs a script's steps, each in a shell of its own as npm does. Its
// parameters are the name, the three commands and the caller's arguments, so that none of them is ever parsed here.
const stepRunner = `name=$1 pre=$2 main=$3 post=$4; shift 4
export npm_execpath="$(command -v "$npm_execpath")" npm_node_execpath="$(command -v node)"
step() { event=$1 command=$2; shift 2; [ -z "$command" ] || npm_lifecycle_event=$event npm_lifecycle_script=$command /bin/sh -c "$command" sh "$@"; }
step "pre$name" "$pre" && step "$name" "$main" "$@" && step "post$name" "$post"`

// Plan is how to run an approved script. The package manager is not started:
// it would read package.json again, and run whatever that says by then.
type Plan struct {
	// Shell is for /bin/sh, and Args are its positional parameters.
	Shell string
	Args  []string
	Env   []string
	// Pins holds the hash of each script that runs.
	Pins map[string]string
	// Skipped names the pre and post scripts that are left out for want of approval.
	Skipped []string
}

// ApproveCommand is what the owner types to approve a script.
func (p *Package) ApproveCommand(project, name string) string {
	words := []string{"devrunner", "approve", project, name}
	if p.Folder != "." {
		words = append(words, "--cwd", p.Folder)
	}
	return clients.ShellJoin(words...)
}

// Hooks returns the pre and post scripts that a script has.
func (p *Package) Hooks(name string) []string {
	return slices.DeleteFunc([]string{"pre" + name, "post" + name}, func(hook string) bool { return p.Commands[hook] == "" })
}

// Check refuses a script that the owner has not approved as it now stands. project is the name for the owner's command.
func (p *Package) Check(name string, approval registry.Approval, project string) error {
	approve := fmt.Sprintf("The owner can run `%s`.", p.ApproveCommand(project, name))
	_, exists := p.Commands[name]
	switch category := p.InstallCategory(name); {
	case !exists:
		return fault.NotFound(CodeNotAllowed, "package.json has no script %.100q.", name).Then("project_scripts lists them.")
	case !slices.Contains(approval.Allowed, name):
		return fault.Denied(CodeNotAllowed, "The owner has not allowed the script %q.", name).Then("%s", approve)
	case category != "":
		return fault.Denied(CodeInstallDenied, "The script %q installs or publishes packages (%s), and such scripts never run.", name, category).
			Then("The owner can install dependencies in the original checkout.")
	case approval.Hashes[name] == "":
		return fault.Denied("SCRIPT_NOT_APPROVED", "The script %q is listed, but its command is not pinned.", name).Then("%s", approve)
	case approval.Hashes[name] != p.Hash(name):
		return fault.Denied(CodeChanged, "The command of the script %q has changed since it was approved.", name).Then("Restore it. %s", approve)
	}
	return nil
}

// Plan checks a script and its hooks. root is the real path of the project.
func (p *Package) Plan(name string, args []string, approval registry.Approval, project, root string) (*Plan, error) {
	if err := p.Check(name, approval, project); err != nil {
		return nil, err
	}
	plan := &Plan{Shell: stepRunner, Pins: map[string]string{name: p.Hash(name)}}
	approved := map[string]string{}
	for _, hook := range p.Hooks(name) {
		if !slices.Contains(approval.Allowed, hook) || p.InstallCategory(hook) != "" {
			plan.Skipped = append(plan.Skipped, hook)
			continue
		}
		if err := p.Check(hook, approval, project); err != nil {
			return nil, err
		}
		approved[hook], plan.Pins[hook] = p.Commands[hook], p.Hash(hook)
	}
	command := p.Commands[name]
	if len(args) > 0 {
		// After one of these, the arguments would be a command of their own or a file to write.
		if command = strings.TrimSpace(command); command == "" || strings.ContainsAny(command[len(command)-1:], ";&|<>") {
			return nil, fault.Invalid("ARGS_NOT_SUPPORTED", "The script %q does not end in a command that could take args.", name).Then("Run it without args.")
		}
		command += ` "$@"`
	}
	plan.Args = append([]string{name, approved["pre"+name], command, approved["post"+name]}, args...)
	folder := filepath.Join(root, p.Folder)
	plan.Env = []string{
		"INIT_CWD=" + folder, "npm_command=run-script", "npm_execpath=" + p.Manager, "npm_config_user_agent=" + p.Manager + "/0.0.0 devrunner",
		"npm_package_json=" + filepath.Join(folder, manifestName),
		"npm_package_name=" + p.manifest.Get("name").Str, "npm_package_version=" + p.manifest.Get("version").Str,
		// A script that calls the package manager gets no unpinned hooks that way either.
		"npm_config_ignore_scripts=true", "npm_config_enable_pre_post_scripts=false",
	}
	for key, value := range p.manifest.Get("config").Map() {
		plan.Env = append(plan.Env, "npm_package_config_"+strings.ReplaceAll(key, "=", "_")+"="+value.String())
	}
	return plan, nil
}
