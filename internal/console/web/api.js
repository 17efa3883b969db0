// The token goes in a header, and is in no cookie, so no other site can have it sent.

export const tokenIsSafe = window.isSecureContext;
export const token = () => sessionStorage.getItem("token") ?? "";
export const setToken = text => sessionStorage.setItem("token", text.trim());

async function answered(response) {
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `the node answered ${response.status}`);
}

export async function get(call, parameters = {}) {
  const response = await fetch(`api/v1/${call}?${new URLSearchParams(parameters)}`, {cache: "no-store", signal: AbortSignal.timeout(20_000)});
  return (await answered(response)).json();
}

// Some calls answer with lines of progress before their result.
export async function post(call, request, progress = () => {}) {
  if (!tokenIsSafe) throw new Error("the token would cross the network in the clear; come through an SSH tunnel or an HTTPS proxy");
  if (!/^[!-~]+$/.test(token())) throw new Error("this needs the admin token; enter it under “Purge and prefetch”");
  const response = await answered(await fetch(`api/v1/${call}`, {method: "POST", headers: {Authorization: `Bearer ${token()}`}, body: JSON.stringify(request)}));
  if (!response.headers.get("Content-Type").includes("ndjson")) return response.json();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", read; !(read = await reader.read()).done;) {
    const lines = (text + read.value).split("\n");
    text = lines.pop();
    for (const line of lines.map(line => JSON.parse(line))) {
      if (line.error) throw new Error(line.error);
      if (line.result) return line.result;
      progress(line.progress);
    }
  }
  throw new Error("the node broke off");
}
