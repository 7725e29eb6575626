<template>
  <div v-if="title" class="card prose">
    <h2>{{ title }}</h2>
    <p>{{ text }}</p>
    <p v-for="(note, place) in notes" :key="place" class="muted">{{ note }}</p>
  </div>
  <div v-else>
    <div class="watch"><b>What to watch</b><p>{{ text }}</p></div>
    <div v-for="(note, place) in notes" :key="place" class="watch caution" role="note"><b>Check the inputs</b><p>{{ note }}</p></div>
  </div>
</template>
