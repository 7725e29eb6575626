<template>
  <div class="card proceed">
    <p class="muted" role="status">
      {{ obstacle || (simulated ? "The other tabs show this table as it is set here." : "The other tabs follow these choices once you simulate.") }}
    </p>
    <button class="button primary-action" :disabled="busy || !!obstacle" @click="(busy = true), simulate()">Simulate this table</button>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ busy: false }),
  watch: {
    answers() {
      this.busy = false;
    },
  },
  mounted() {
    // The answer may have been lost with the line.
    this.$once("hook:beforeDestroy", app.$watch("connectionStatus", () => (this.busy = false)));
  },
};
</script>
