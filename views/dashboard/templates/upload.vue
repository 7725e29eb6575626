<template>
  <div class="upload">
    <label
      :class="['card', 'drop', { over, slim: draft }]"
      @dragover.prevent="over = true"
      @dragleave="over = false"
      @drop.prevent="(over = false), begin($event.dataTransfer.files[0])"
    >
      <input type="file" @change="begin($event.target.files[0]), ($event.target.value = '')" />
      <b v-if="file" role="status">Reading {{ file.name }}…</b>
      <b v-else>Drop {{ draft ? "another" : "a" }} table here, or <u>choose a file</u></b>
      <span class="muted">CSV, Excel, Parquet, Stata or SAS, compressed or not, up to {{ limit }}.</span>
      <span v-if="!draft" class="muted">
        It needs a row for each person, and a column that says who turned out well, such as who repaid.<br />
        It goes only to the machine that serves this page.
      </span>
    </label>
    <template v-if="draft">
      <div class="card preview">
        <h2>{{ draft.name }} <small>{{ draft.shape }}</small></h2>
        <div class="scroller">
          <table>
            <tr><th v-for="(name, column) in draft.header" :key="column">{{ name }}</th></tr>
            <tr v-for="(row, place) in draft.preview" :key="place">
              <td v-for="(cell, column) in row" :key="column">{{ cell }}</td>
            </tr>
          </table>
        </div>
        <p v-for="(note, place) in draft.notes" :key="place" class="muted">{{ note }}</p>
      </div>
      <div class="card">
        <h2>What is being predicted?</h2>
        <div class="together">
          <label v-for="[what, title, unset] in menus" :key="what" class="wide">
            {{ title }}
            <select
              :id="`upload-${what}`"
              :value="draft[what].chosen === null ? '' : draft[what].chosen"
              @change="choose({ what, place: $event.target.value === '' ? null : Number($event.target.value) })"
            >
              <option value="" :selected="draft[what].chosen === null" :disabled="what !== 'group'">{{ unset }}</option>
              <option v-for="(name, place) in draft[what].options" :key="name + place" :value="place" :selected="place === draft[what].chosen">{{ name }}</option>
              <optgroup v-if="what === 'label' && draft.unfit.length" label="Cannot be the outcome" disabled>
                <option v-for="(text, place) in draft.unfit" :key="`unfit ${place}`" value="unfit">{{ text }}</option>
              </optgroup>
            </select>
          </label>
          <button class="button primary-action" :disabled="busy || draft.favorable.chosen === null" @click="(busy = true), simulate()">
            Simulate this table
          </button>
        </div>
        <p v-for="(text, place) in draft.near_misses" :key="place" class="muted near-miss">{{ text }}</p>
      </div>
    </template>
  </div>
</template>

<script>
// The server asks for each piece, so it can refuse a file before it holds much of it.
const PIECE_BYTES = 1 << 20;

module.exports = {
  data: () => ({
    over: false,
    busy: false,
    file: null,
    offset: 0,
    menus: [["label", "Outcome column", "Choose…"], ["favorable", "Good outcome", "Choose…"], ["group", "Group column", "No groups"]],
  }),
  watch: {
    receipt({ more }) {
      this.busy = false;
      if (more && this.file) this.sendPiece();
      else this.file = null;
    },
  },
  mounted() {
    // The answer may have been lost with the line.
    this.$once("hook:beforeDestroy", app.$watch("connectionStatus", () => Object.assign(this, { busy: false, file: null })));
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
