config_version: 1
control_plane:
  tunnel_id: YOUR_TUNNEL_ID
  # A key in the environment would be passed on to the command.
  api_key: @KEY_FILE@
mcp:
  commands:
    - channel: main
      command: @COMMAND@
