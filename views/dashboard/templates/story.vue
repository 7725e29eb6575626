<template>
  <div class="card story">
    <h2>
      <label for="person">{{ story ? "Person" : "One person's story" }}</label>
      <input
        id="person"
        type="number"
        min="0"
        :max="people - 1"
        placeholder="no."
        :value="typing === null ? story && story.person : typing"
        @input="typing = $event.target.value"
        @change="pick($event.target.value)"
      />
      <small v-if="story">{{ story.who }}</small>
      <button v-if="story" class="link" aria-label="Close the story" @click="look({ person: null })">×</button>
    </h2>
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
        <button v-for="[kind, person] in examples" :key="kind" class="button" @click="look({ person })">{{ kind }}</button>
      </div>
    </template>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ typing: null }),
  methods: {
    pick(text) {
      this.typing = null;
      this.look({ person: text === "" ? null : Math.max(0, Math.min(this.people - 1, Math.round(text))) });
    },
  },
};
</script>
