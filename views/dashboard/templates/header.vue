<template>
  <header class="masthead">
    <svg viewBox="0 0 32 32" xmlns="http://www.w3.org/2000/svg" ref="mark" aria-hidden="true">
      <rect width="32" height="32" rx="7" fill="#0072B2" />
      <path d="M5 14h22" stroke="#fff" stroke-width="2" stroke-linecap="round" />
      <circle cx="11" cy="23" r="3" fill="none" stroke="#fff" stroke-width="2" />
      <circle cx="21" cy="10" r="4" fill="#E69F00" />
    </svg>
    <h1>gameable</h1>
    <nav role="tablist">
      <button v-for="name in tabs" :key="name" role="tab" :aria-selected="String(name === tab)" @click="go({ tab: name })">
        {{ name }}
      </button>
    </nav>
    <p>How people respond when a classifier's rule is known</p>
    <div v-if="problem || undoable" :class="['toast', { notice: !problem }]" :role="problem ? 'alert' : 'status'">
      <span>{{ problem || undoable }}</span>
      <button v-if="!problem" class="link" @click="undo()">Undo</button>
      <button aria-label="Dismiss" class="close" @click="dismiss()">×</button>
    </div>
  </header>
</template>

<script>
module.exports = {
  watch: {
    tab() {
      document.querySelector(".gameable .main").scrollTop = 0; // the tabs share it
    },
  },
  mounted() {
    // When the control in focus goes away or is disabled, the focus moves to what was around it.
    let path = [];
    document.addEventListener("focusin", (event) => (path = event.composedPath().filter((each) => each.closest)));
    const usable = (each) => each.isConnected && each.checkVisibility() && !each.disabled;
    new MutationObserver(() => {
      if (!path.length || usable(path[0]) || ![document.body, path[0]].includes(document.activeElement)) return;
      const around = path.find(usable);
      around.tabIndex = -1;
      around.focus({ preventScroll: true });
    }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["class", "disabled"] });
    for (const link of document.querySelectorAll("link[rel=icon]")) {
      link.type = "image/svg+xml";
      link.href = `data:image/svg+xml,${encodeURIComponent(this.$refs.mark.outerHTML)}`;
    }
  },
};
</script>
