whenShown("check", (root) => {
  const [status, result, dialog, video] = [".status", ".result", "dialog", "video"].map((name) =>
    root.querySelector(name),
  );
  const bare = () => ({ excluded: [], covers: [], strokes: [] });
  let wish = { example: 0, ...bare() };
  let pictures = {};
  let report = null;
  let running = false;
  let waiting = null;
  let choice = 0;

  // One request at a time. "submit" runs the networks; "input" only judges again.
  function ask(kind) {
    if (running) {
      waiting = waiting === "submit" ? waiting : kind;
      return;
    }
    running = true;
    if (kind === "submit") setBusy("Analysing…");
    trigger(kind, structuredClone(wish));
  }

  function setBusy(words) {
    status.textContent = words;
    result.setAttribute("aria-busy", "true");
  }

  // True if a newer request has gone out, which makes the one that ended stale.
  function settle() {
    const next = waiting;
    running = false;
    waiting = null;
    if (next) ask(next);
    else result.removeAttribute("aria-busy");
    return Boolean(next);
  }

  function show(reply) {
    pictures = reply.pictures ?? pictures;
    if (settle()) return;
    const { do: action, value } = document.activeElement?.dataset ?? {};
    const folded = !result.querySelector("details")?.open;
    ({ report, face: wish.face } = reply);
    result.innerHTML = reply.html;
    for (const image of result.querySelectorAll("[data-picture]")) {
      image.setAttribute("href", pictures[image.dataset.picture]);
    }
    result.querySelector("details")?.toggleAttribute("open", !folded);
    showSwitches();
    const same = `[data-do="${action}"]${value ? `[data-value="${value}"]` : ""}`;
    result.querySelector(`:is(button, input, summary, [tabindex])${same}`)?.focus({ preventScroll: true });
    status.replaceChildren(
      Object.assign(document.createElement("span"), {
        className: "unseen",
        textContent: result.querySelector("h2").textContent,
      }),
    );
  }

  function showSwitches() {
    for (const button of result.querySelectorAll("[data-do=switch]")) {
      button.setAttribute("aria-pressed", root.classList.contains(button.dataset.value));
    }
  }

  // The last photo's verdict must never stand as this one's.
  function fail(words) {
    result.replaceChildren();
    status.textContent = words;
  }

  function open(photo) {
    wish = { ...photo, method: wish.method, threshold: wish.threshold, ...bare() };
    root.classList.remove("brush", "heat");
    ask("submit");
  }

  async function take([file]) {
    const mine = ++choice;
    setBusy("Uploading…");
    try {
      const upload = await send(root, file);
      if (mine === choice) open({ upload, name: file.name });
    } catch (error) {
      fail(error.message);
    }
  }

  function toggle(list, item) {
    return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
  }

  function change(changes, kind) {
    Object.assign(wish, changes);
    ask(kind);
  }

  const isCovered = () => wish.covers.length + wish.strokes.length > 0;

  wireControls(root, {
    choose: receiveFiles(root, take),
    example(index) {
      choice++;
      open({ example: Number(index) });
    },
    cover: (name) => change({ covers: toggle(wish.covers, name) }, "submit"),
    part(name) {
      change({ excluded: toggle(wish.excluded, name) }, "input");
    },
    face: (index) => change({ face: Number(index), ...bare() }, isCovered() ? "submit" : "input"),
    method: (method) => change({ method }, "input"),
    undo: () => change({ strokes: wish.strokes.slice(0, -1) }, "submit"),
    reset: () => change(bare(), isCovered() ? "submit" : "input"),
    switch(name) {
      root.classList.toggle(name);
      showSwitches();
    },
    download: () => download("report.json", JSON.stringify(report, null, 1)),
    async camera() {
      try {
        video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 1920 } } });
        dialog.showModal();
      } catch {
        status.textContent = "No camera can be used here. Choose a photo instead.";
      }
    },
    shoot() {
      if (!video.videoWidth) return;
      const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
      canvas.getContext("2d").drawImage(video, 0, 0);
      canvas.convertToBlob().then((blob) => take([new File([blob], "camera.png")]));
      dialog.close();
    },
    closeCamera: () => dialog.close(),
  });
  dialog.addEventListener("close", () => video.srcObject.getTracks().forEach((track) => track.stop()));

  result.addEventListener("input", (event) => {
    result.querySelector("output").textContent = Number(event.target.value).toFixed(2);
  });
  result.addEventListener("change", (event) => change({ threshold: Number(event.target.value) }, "submit"));

  result.addEventListener("pointerdown", (down) => {
    const stage = down.target.closest(".brush .stage");
    if (!stage) return;
    const stroke = { width: stage.viewBox.baseVal.width / 9, points: [] };
    const line = stage.appendChild(document.createElementNS(stage.namespaceURI, "polyline"));
    line.setAttribute("stroke-width", stroke.width);
    const extend = (event) => {
      const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(stage.getScreenCTM().inverse());
      if (stroke.points.length < 2000) stroke.points.push([Math.round(point.x), Math.round(point.y)]);
      line.setAttribute("points", [stroke.points[0], ...stroke.points].join(" "));
    };
    stage.setPointerCapture(down.pointerId);
    extend(down);
    stage.onpointermove = extend;
    stage.onlostpointercapture = () => {
      stage.onpointermove = null;
      change({ strokes: [...wish.strokes, stroke] }, "submit");
    };
  });

  root.addEventListener("failed", () => {
    if (!settle()) fail("That did not work. Choose the photo again, or try in a moment.");
  });
  watch("value", () => show(props.value));
  ask("submit");
});
