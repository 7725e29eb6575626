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
      <button v-for="name in tabs" :key="name" role="tab" :aria-selected="String(name === tab)" @click="go(name)">
        {{ name }}
      </button>
    </nav>
    <p>How people respond when a classifier's rule is known</p>
    <div v-if="problem" class="toast" role="alert">
      <span>{{ problem }}</span>
      <button aria-label="Dismiss" @click="dismiss()">×</button>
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
    for (const link of document.querySelectorAll("link[rel=icon]")) {
      link.type = "image/svg+xml";
      link.href = `data:image/svg+xml,${encodeURIComponent(this.$refs.mark.outerHTML)}`;
    }
  },
};
</script>
