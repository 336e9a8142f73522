// sandbox-runtime is a library. This is the least that lets the benchmark's one client call it.
import { SandboxManager } from '@anthropic-ai/sandbox-runtime'
import { spawnSync } from 'node:child_process'
import { createInterface } from 'node:readline'

await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: ['~/.ssh'], allowWrite: ['.'], denyWrite: ['.env'] },
})

async function run({ command }) {
  const ran = spawnSync(await SandboxManager.wrapWithSandbox(command), { shell: true, encoding: 'utf8' })
  SandboxManager.cleanupAfterCommand()
  return { isError: ran.status !== 0, content: [{ type: 'text', text: ran.stdout + ran.stderr }] }
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  if (id !== undefined) {
    const result = method === 'tools/call' ? await run(params.arguments) : {}
    console.log(JSON.stringify({ jsonrpc: '2.0', id, result }))
  }
}
await SandboxManager.reset()
