<template>
  <div class="run-bar">
    <strong class="round">Round {{ round }}</strong>
    <label>
      Seed
      <input v-model="typed" id="seed" inputmode="numeric" autocomplete="off" @change="reseed(typed.trim() ? Number(typed) : null)" />
    </label>
    <span class="pinned-run" :title="pinned">{{ pinned }}</span>
    <button class="button" @click="pin()">{{ pinned ? "Unpin" : "Pin to compare" }}</button>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ typed: "" }),
  watch: {
    seed: { immediate: true, handler: "showSeed" },
    serial: "showSeed",
  },
  methods: {
    showSeed() {
      this.typed = this.seed;
    },
  },
};
</script>
