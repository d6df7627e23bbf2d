// Shared by both tabs. Gradio provides `element`, `props`, `trigger`, `upload` and `watch`.

function whenShown(id, start) {
  const root = document.getElementById(id);
  if (root) start(root);
  else requestAnimationFrame(() => whenShown(id, start));
}

// Every control names its action in `data-do`, and its argument in `data-value`.
function wireControls(root, actions) {
  root.addEventListener("click", (event) => {
    const control = event.target.closest("[data-do]");
    actions[control?.dataset.do]?.(control.dataset.value, control);
  });
  root.addEventListener("keydown", (event) => {
    if (event.target.matches("rect") && ["Enter", " "].includes(event.key)) {
      event.preventDefault();
      event.target.dispatchEvent(new Event("click", { bubbles: true }));
    }
  });
}

// Files that are chosen, dropped or pasted while this tab is the open one.
function receiveFiles(root, take) {
  const input = root.querySelector("input[type=file]");
  input.addEventListener("change", () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  });
  for (const [type, carrier] of [["drop", "dataTransfer"], ["paste", "clipboardData"]]) {
    document.addEventListener(type, (event) => {
      if (!root.offsetParent || !event[carrier].files.length) return;
      event.preventDefault();
      take([...event[carrier].files]);
    });
  }
  document.addEventListener("dragover", (event) => event.preventDefault());
  return () => input.click();
}

// The bytes go up untouched. The name stays here, since the server needs none.
async function send(root, file) {
  const limit = Number(root.dataset.maxBytes);
  if (file.size > limit) throw new Error(`${file.name} is larger than ${limit / 1e6} MB.`);
  return (await upload(new File([file], "upload"))).path;
}

function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
