package owner

import pb "devrunner/proto/devrunner/v1"

// ConnectionPrompt is a first message for a chat whose client has been connected. It holds no secret.
func ConnectionPrompt(grant *pb.Grant) string {
	if grant.GetFolder() == "" {
		return "Use the devrunner tools to work on my repositories. Call list_projects, then project_info. " +
			"To change code, create a worktree with git_worktree_create, edit and test there, and commit. I will review and land the branch."
	}
	return "Use the devrunner tools to work in my project folder. Start with list_directory, and read a file before you edit it. " +
		"Paths are relative to the folder. Check your work with run_command, and ask me before you commit."
}
