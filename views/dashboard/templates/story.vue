<template>
  <div class="card story">
    <h2>
      <label for="person">{{ story ? "Person" : "One person's story" }}</label>
      <input
        id="person"
        ref="person"
        inputmode="numeric"
        autocomplete="off"
        placeholder="no."
        :value="typing === null ? story && story.person : typing"
        @input="typing = $event.target.value"
        @change="pick($event.target.value)"
      />
      <small v-if="story">{{ story.who }}</small>
      <button v-if="story" class="link" aria-label="Close the story" @click="meet(null)">×</button>
    </h2>
    <p v-if="unknown" class="problem" role="alert">There is no person {{ unknown }}. They are numbered from 0 to {{ (people - 1).toLocaleString("en") }}.</p>
    <template v-if="story">
      <dl>
        <template v-for="[title, text] in story.parts">
          <dt :key="title">{{ title }}</dt>
          <dd :key="`${title} text`" :data-part="title">{{ text }}</dd>
        </template>
      </dl>
      <table>
        <tr><th></th><th>At first</th><th>Real</th><th>Reported</th></tr>
        <tr v-for="([name, ...values], place) in story.features" :key="place">
          <th>{{ name }}</th>
          <td v-for="(value, column) in values" :key="column">{{ value }}</td>
        </tr>
      </table>
    </template>
    <template v-else>
      <p class="muted">Click a dot to read what that person believed, chose and paid. Or meet someone who…</p>
      <div class="chips">
        <button v-for="[kind, person] in examples" :key="kind" class="button" @click="meet(person)">{{ kind }}</button>
      </div>
    </template>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ typing: null, unknown: "" }),
  watch: {
    story: "forget",
    run: "forget",
  },
  methods: {
    forget() {
      this.unknown = "";
    },
    pick(text) {
      const digits = text.replace(/[,\s]/g, ""), known = /^\d*$/.test(digits) && Number(digits) < this.people;
      this.typing = null;
      this.unknown = known ? "" : text;
      if (known) this.look({ person: digits === "" ? null : Number(digits) });
    },
    // The button that was pressed is about to go, and would take the focus with it.
    meet(person) {
      this.forget();
      this.$refs.person.focus({ preventScroll: true });
      this.look({ person });
    },
  },
};
</script>
