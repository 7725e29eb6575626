<template>
  <label
    :class="['card', 'drop', size, { over }]"
    @dragover.prevent="over = true"
    @dragleave="over = false"
    @drop.prevent="(over = false), begin($event.dataTransfer.files[0])"
  >
    <input type="file" :aria-label="`Upload ${what}`" @change="begin($event.target.files[0]), ($event.target.value = '')" />
    <b v-if="file" role="status">Reading {{ file.name }}…</b>
    <b v-else>Drop {{ what }} here, or <u>choose a file</u></b>
    <span class="muted">{{ hint }}</span>
  </label>
</template>

<script>
// The server asks for each piece, so it can refuse a file before it holds much of it.
const PIECE_BYTES = 1 << 20;

module.exports = {
  data: () => ({ over: false, file: null, offset: 0 }),
  watch: {
    receipt({ more }) {
      if (more && this.file) this.sendPiece();
      else this.file = null;
    },
  },
  mounted() {
    // The answer may have been lost with the line.
    this.$once("hook:beforeDestroy", app.$watch("connectionStatus", () => (this.file = null)));
  },
  methods: {
    begin(file) {
      if (!file || this.file) return;
      Object.assign(this, { file, offset: 0 }).sendPiece();
    },
    async sendPiece() {
      const { file, offset } = this;
      this.offset += PIECE_BYTES;
      // A folder, or a file that has gone, cannot be read. The server then says that it is empty.
      const bytes = await file.slice(offset, this.offset).arrayBuffer().catch(() => null);
      this.piece({ name: file.name, size: bytes ? file.size : 0, offset }, bytes && bytes.byteLength ? [bytes] : []);
    },
  },
};
</script>
