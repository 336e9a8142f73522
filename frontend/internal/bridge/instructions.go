package bridge

import pb "devrunner/proto/devrunner/v1"

// serverNames are those of the servers that each set replaces, which their users' clients and monitors know.
var serverNames = map[pb.ToolSet]string{
	pb.ToolSet_TOOL_SET_REGISTRY:  "local-mcp-dev-runner",
	pb.ToolSet_TOOL_SET_WORKSPACE: "local-code-agent",
}

// Name is what the server calls itself.
func (b *Bridge) Name() string { return serverNames[b.Set] }

const sharedInstructions = `Paths are relative to the root. Secrets (.env, keys, .git) are out of reach, and commands run in a sandbox with no network.
A result with nextCursor has more pages. An error gives its cause and the next step; only the owner can grant what was refused.`

var instructions = map[pb.ToolSet]string{
	pb.ToolSet_TOOL_SET_REGISTRY: `devrunner works on the owner's repositories. The usual order:
1. list_projects, then project_info for the project's AGENTS.md and what you may do there.
2. Explore with search_text, glob_files and read_files. Reads and searches return the sha256 that edits take as expectedSha256.
3. To change a READ_ONLY project, call git_worktree_create with a branch mcp/NAME, and from then on use the project that it returns.
4. Edit with apply_changes: many files in one call, all or nothing. undo takes a change back.
5. Test with run_script or run_command. A long run returns a jobId for job_output.
6. Check git_diff, then git_commit. There is no push: the owner merges with "devrunner land".
` + sharedInstructions,
	pb.ToolSet_TOOL_SET_WORKSPACE: `devrunner works on one folder of the owner's, in place. The usual order:
1. Explore with list_directory, search_files, glob_files and read_files. Read AGENTS.md if there is one.
2. Edit with edit_file, or with apply_changes for many files in one call, all or nothing. Pass the sha256 that you read as expectedSha256, so as not to overwrite the owner's newer edits. undo takes a change back.
3. Test with run_command. A long run returns a jobId for job_output.
4. Check git_diff. Call git_commit only when asked to; there is no push.
` + sharedInstructions,
}
