whenShown("batch", (root) => {
  const [status, progress, result] = [".status", "progress", ".result"].map((name) => root.querySelector(name));
  let reply = null;

  function report(words, done) {
    status.textContent = done === undefined ? words : `${words} ${done} of ${progress.max}…`;
    progress.hidden = done === undefined;
    progress.value = done ?? 0;
  }

  async function take(files) {
    if (!progress.hidden) return;
    result.replaceChildren();
    if (files.length > root.dataset.maxFiles) {
      return report(`A batch holds ${root.dataset.maxFiles} files at most, not ${files.length}.`);
    }
    progress.max = files.length;
    const uploads = [];
    try {
      for (const file of files) {
        report("Uploaded", uploads.length);
        uploads.push([await send(root, file), file.name]);
      }
    } catch (error) {
      return report(error.message);
    }
    report("Analysed", 0);
    trigger("submit", { uploads });
  }

  function sort(column, button) {
    const heading = button.parentElement;
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = result.querySelector("tbody");
    const order = ({ cells: { [column]: a } }, { cells: { [column]: b } }) =>
      a.dataset.number
        ? a.dataset.number - b.dataset.number
        : a.innerText.localeCompare(b.innerText, undefined, { numeric: true });
    body.append(...[...body.rows].sort((a, b) => sign * order(a, b)));
  }

  wireControls(root, {
    choose: receiveFiles(root, take),
    sort,
    // The byte order mark tells Excel that the names are UTF-8.
    download: (format) => download(`reports.${format}`, (format === "csv" ? "\ufeff" : "") + reply[format]),
  });
  root.addEventListener("failed", () => report("That did not work. Try again in a moment."));
  watch("value", () => {
    reply = props.value;
    if (!reply.html) return report("Analysed", reply.done);
    result.innerHTML = reply.html;
    report(`${progress.max} files analysed. Click a heading to sort.`);
  });
});
