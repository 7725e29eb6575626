<template>
  <div :class="title ? 'card prose' : 'watch'">
    <h2 v-if="title">{{ title }}</h2>
    <b v-else>What to watch</b>
    <p>{{ text }}</p>
    <p v-for="(note, place) in notes" :key="place" class="muted">{{ note }}</p>
  </div>
</template>
